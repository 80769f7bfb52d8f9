import re
from pathlib import Path

STATIC = Path(__file__).parents[2] / "app/static"


def test_no_views_stylesheet_reaches_into_another_view():
    """A stylesheet stays loaded after its view is left, so a shared class name would restyle the next one."""
    scripts = {path: path.read_text(encoding="utf-8") for path in STATIC.glob("views/**/*.js")}
    sheets = list(STATIC.glob("views/**/*.css"))
    clashes = [
        (sheet.name, name, script.name)
        for sheet in sheets
        for name in re.findall(r"^\.([\w-]+)(?: \{|,)$", sheet.read_text(encoding="utf-8"), re.MULTILINE)
        for script, source in scripts.items()
        if script.relative_to(STATIC).parts[1] != sheet.relative_to(STATIC).parts[1]
        and re.search(rf'\b(h|svg)\(\s*"[\w.-]*\.{name}[."]', source)
    ]
    assert sheets
    assert clashes == []
