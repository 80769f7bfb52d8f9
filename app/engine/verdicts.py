"""What a check at load found, remembered by checkpoint, hardware and version so that it runs once."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

from pydantic import BaseModel, ValidationError


class Verdict(BaseModel, frozen=True):
    way: str | None  # how the fast module is built; None leaves the makers' as it is
    precision: str = "fp32"
    drift: float | None = None
    note: str = ""
    alone: bool = False  # in a batch its answers would change, so sequences run one at a time


def remembered(data: Path, conditions: Sequence[str], judge: Callable[[], Verdict]) -> Verdict:
    """One small file for each verdict. One that cannot be read or written only costs another check."""
    key = hashlib.sha256(repr((_version(), *conditions)).encode()).hexdigest()
    path = data / "engine" / f"{key[:32]}.json"
    with suppress(OSError, ValidationError):
        return Verdict.model_validate_json(path.read_bytes())
    verdict = judge()
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(verdict.model_dump_json(), encoding="utf-8")
    return verdict


@cache
def _version() -> str:
    """Changes with the engine's code, this format included, and with the libraries under it."""
    source = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    return f"{hashlib.sha256(source).hexdigest()} {version('torch')} {version('transformers')}"
