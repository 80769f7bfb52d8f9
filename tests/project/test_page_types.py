from pathlib import Path

from decisionlab.web.page_types import page_types


def test_the_page_has_the_server_s_types():
    committed = Path(__file__).parents[2] / "app/static/lib/server-types.js"
    assert committed.read_text(encoding="utf-8") == page_types(), "Generate it again: its first line says how."
