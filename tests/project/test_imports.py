import ast
from graphlib import TopologicalSorter
from pathlib import Path

APP = Path(__file__).parents[2] / "app"


def imported_files(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level:
            module = file.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            for name in node.names:
                places = (module / name.name, module)
                files = (one for place in places for one in (place.with_suffix(".py"), place / "__init__.py"))
                yield next(one for one in files if one.is_file() and one.is_relative_to(APP))


def test_no_files_import_each_other():
    graph = {file: set(imported_files(file)) for file in APP.rglob("*.py")}
    assert APP / "errors.py" in graph[APP / "lab.py"]
    TopologicalSorter(graph).prepare()  # raises an error that names a cycle
