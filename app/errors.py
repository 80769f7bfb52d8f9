"""Errors whose message is written for the user. Every interface shows them as they are, with no traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class LabError(Exception):
    """Something the user can understand from one sentence."""


class InputError(LabError):
    """Bad input. `place` is the path to the offending value, when it is part of a JSON document."""

    def __init__(self, message: str, place: tuple[str | int, ...] = ()) -> None:
        super().__init__(message)
        self.place = place


class NotFound(InputError):
    """No model, run or other thing has that name."""


class TooLarge(InputError):
    """Input past a stated limit of size."""


class UnknownEncoding(InputError):
    """A body is compressed in a way that the lab does not read."""


class Stalled(LabError):
    """A request's body stopped arriving."""


class Unauthorized(LabError):
    """The key is missing or wrong."""


class Forbidden(LabError):
    """Not allowed from there, or not for this caller."""


class NotReady(LabError):
    """The name is right, but nothing can answer to it yet."""


class Busy(LabError):
    """Too much is in flight; the same call may work shortly."""


class Stopped(LabError):
    """The work was cancelled, or ran out of time."""


class ModelError(LabError):
    """A model could not load or answer. `remedy` says what the user can do about it."""

    def __init__(self, message: str, remedy: str = "") -> None:
        super().__init__(message)
        self.remedy = remedy


def quoted(value: object, width: int = 60) -> str:
    """A user's value, short enough for a message."""
    text = repr(value)
    return text if len(text) <= width else f"{text[: width - 1]}…"


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    """The message for a name that does not exist, with the nearest that does."""
    names = list(known)
    nearest = get_close_matches(str(name)[:100], names, n=1)
    listed = ", ".join(names[:12]) + (", …" if len(names) > 12 else "")
    hint = f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {listed}." if names else "There are none."
    return f"Unknown {kind} {quoted(name)}. {hint}"


def explain(error: BaseException) -> str:
    """One line for any exception: ours as written, a library's with its type."""
    if isinstance(error, LabError):
        return str(error)
    first_line = str(error).strip().partition("\n")[0][:300]
    return f"{type(error).__name__}: {first_line}" if first_line else type(error).__name__
