"""Every folder beside this file is an environment, named as the folder, whose package exports `RULES`."""

import pkgutil
from functools import cache
from importlib import import_module
from pathlib import Path

from ..decisions import Json
from ..errors import NotFound, unknown
from .environment import Environment


@cache
def names() -> tuple[str, ...]:
    return tuple(module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]) if module.ispkg)


def make(name: str, /, **options: Json) -> Environment:
    """`make("ceo_brief", use_rag=True)`"""
    if name not in names():
        raise NotFound(unknown("environment", name, names()), ("env",))
    return Environment(name, import_module(f".{name}", __package__).RULES, options)
