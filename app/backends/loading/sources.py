"""What every way of finding a model shares."""

import re
import unicodedata
from collections.abc import Callable

from ...errors import ModelError
from ...settings import Settings
from ..base import Backend, Loading


def folder_key(name: str) -> str:
    """The key for a folder's or a listed model's name: lower case, with `_` between its words."""
    return "_".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFC", name).lower())) or "model"


def hub_token(settings: Settings) -> str | None:
    return settings.hf_token.get_secret_value().strip() if settings.hf_token else None


def failing(error: ModelError) -> Callable[[Loading], Backend]:
    """The loader of a source that is known to be unusable, so that its card says why."""

    def load(_: Loading) -> Backend:
        raise error

    return load
