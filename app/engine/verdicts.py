"""What a check at load found, remembered by checkpoint, hardware and version so that it runs once."""

import hashlib
from contextlib import suppress
from functools import cache
from pathlib import Path

import torch
import transformers
from pydantic import BaseModel, ValidationError


class Verdict(BaseModel, frozen=True):
    way: str | None  # how the fast module is built; None leaves the makers' as it is
    precision: str = "fp32"
    drift: float | None = None
    note: str = ""


class Remembered:
    """One small file for each verdict. One that cannot be read or written only costs another check."""

    def __init__(self, data: Path, *conditions: str) -> None:
        key = hashlib.sha256(repr((_version(), *conditions)).encode()).hexdigest()
        self._path = data / "engine" / f"{key[:32]}.json"

    def recall(self) -> Verdict | None:
        with suppress(OSError, ValidationError):
            return Verdict.model_validate_json(self._path.read_bytes())
        return None

    def keep(self, verdict: Verdict) -> None:
        with suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.write_text(verdict.model_dump_json(), encoding="utf-8")


@cache
def _version() -> str:
    """Changes with the engine's code, this format included, and with the libraries under it."""
    source = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    return f"{hashlib.sha256(source).hexdigest()} {torch.__version__} {transformers.__version__}"
