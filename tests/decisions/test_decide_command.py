import json
import re
from pathlib import Path

from support.checkpoints import TRUSTED, keyword_model
from support.cli import cli


def test_answers_are_shown_in_the_users_own_words(tmp_path, monkeypatch):
    monkeypatch.setenv("TRUSTED_MODELING_SHA256", TRUSTED)
    keyword_model(tmp_path / "models" / "kw")
    questions = {
        "stars": {"type": "score", "criteria": ["1", "2", "3"]},
        "late": {"type": "noul", "instructions": "late"},
    }
    Path("questions.json").write_text(json.dumps(questions))
    shown = cli("decide", "3 stars, but late", "--questions", "questions.json", "--models", "kw").out
    assert re.findall(r"kw +(\S+) +0\.\d{3} ", shown) == ["3", "yes"]
