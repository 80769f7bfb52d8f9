"""A report as one HTML file that needs no network: the page's own modules and styles, and the report's JSON."""

import html
import json
import posixpath
import re
from base64 import b64encode
from hashlib import sha256
from pathlib import Path

from ...decisions import Json

STATIC = Path(__file__).parents[2] / "static"
_SHEETS = ("base", "components", "feedback", "controls", "charts", "shell")
ENTRY = "views/runs/standalone.js"
STYLES = (*(f"css/{name}.css" for name in _SHEETS), "views/runs/runs.css")
_IMPORT = re.compile(r'(\bfrom |^import )"(\.[^"]+)"', re.MULTILINE)


def standalone_page(report: Json) -> str:
    import_map = json.dumps({"imports": _modules(ENTRY, {})})
    start = f'import "{ENTRY}";'
    scripts = f"data: {_hash(import_map)} {_hash(start)}"
    policy = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src {scripts}"
    data = json.dumps(report).replace("<", "\\u003c")
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<title>{html.escape(report["title"])} · DecisionLab</title>
<style>{_styles()}</style>
<script type="importmap">{import_map}</script>
</head>
<body>
<main><h1>{html.escape(report["title"])}</h1><p>{html.escape(report["headline"])}</p></main>
<script type="application/json" id="report">{data}</script>
<script type="module">{start}</script>
</body>
</html>
"""


def _modules(name: str, found: dict[str, str]) -> dict[str, str]:
    """A module and all that it imports, as data URLs by name. Such a URL has no folder, so imports go by name too."""

    def by_name(match: re.Match[str]) -> str:
        imported = posixpath.normpath(posixpath.join(posixpath.dirname(name), match[2]))
        _modules(imported, found)
        return f'{match[1]}"{imported}"'

    if name not in found:
        found[name] = ""
        source = _IMPORT.sub(by_name, (STATIC / name).read_text(encoding="utf-8"))
        found[name] = f"data:text/javascript;charset=utf-8;base64,{b64encode(source.encode()).decode()}"
    return found


def _styles() -> str:
    return "".join((STATIC / name).read_text(encoding="utf-8") for name in STYLES)


def _hash(script: str) -> str:
    return f"'sha256-{b64encode(sha256(script.encode()).digest()).decode()}'"
