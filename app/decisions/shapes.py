"""JSON into a pydantic model, with its complaints in the lab's words."""

from collections.abc import Mapping
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from ..errors import InputError
from .jsontext import Json

Shape = TypeVar("Shape", bound=BaseModel)


def parse_as(shape: type[Shape], body: Json) -> Shape:
    try:
        return shape.model_validate(body)
    except ValidationError as error:
        raise input_error(error.errors()[0]) from None


def input_error(problem: Mapping[str, Json]) -> InputError:
    place = ".".join(map(str, problem["loc"]))[:100] or "The body"
    return InputError(f"{place}: {problem['msg']}.", problem["loc"])
