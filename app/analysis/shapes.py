"""The shape of the states that a certificate was made on. A state of another shape is outside its promise."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Literal, NamedTuple, get_args

from pydantic import BaseModel

from ..decisions import Json, as_text, read_json
from ..errors import InputError, quoted

Kind = Literal["text", "object", "list"]
Form = Literal["text", "value", "blank", "null"]  # of a field. A value is any JSON but text and null; blank is ""
_STRAY = 0.05  # a shape that is rarer than this in the sample has not been tested
_WORDS = {"text": "plain text", "object": "an object", "list": "a list"}


class StateShape(NamedTuple):
    kind: Kind
    fields: tuple[str, ...] = ()
    empty: tuple[str, ...] = ()
    not_text: tuple[str, ...] = ()

    @classmethod
    def of(cls, state: Json) -> "StateShape":
        if not isinstance(state, dict):
            return cls("list" if isinstance(state, list) else "text")
        empty = tuple(name for name, value in state.items() if value is None or value == "")
        not_text = tuple(name for name, value in state.items() if not isinstance(value, str))
        return cls("object", tuple(state), empty, not_text)

    def form(self, name: str) -> "Form":
        if name in self.empty:
            return "null" if name in self.not_text else "blank"
        return "value" if name in self.not_text else "text"


class FieldShape(BaseModel):
    required: bool
    may_be_empty: bool
    forms: list[Form] = ["blank", "null", "text", "value"]  # that the sample has. A CSV has only text and blanks

    def conform(self, value: Json) -> Json:
        """The same value in a form that the sample has, where there is one: 3 for "3", or "" for null."""
        if value is None or value == "":
            has_blank, has_null = "blank" in self.forms, "null" in self.forms
            return value if has_blank and has_null else None if has_null else ""
        if not isinstance(value, str):
            return value if "value" in self.forms or isinstance(value, dict | list) else as_text(value)
        if "text" not in self.forms:
            with suppress(InputError):
                return read_json(value.lower() if value.lower() in ("true", "false") else value, "It")
        return value


class InputShape(BaseModel):
    kinds: list[Kind]
    fields: dict[str, FieldShape] = {}  # of an object
    ordered: bool = False  # whether the sample always had its fields in this order

    @classmethod
    def of(cls, counts: Mapping[StateShape, int]) -> "InputShape":
        """From how many cases have each shape."""
        kinds: Counter[Kind] = Counter()
        present: Counter[str] = Counter()
        filled: Counter[str] = Counter()
        for shape, count in sorted(counts.items(), key=lambda pair: (-len(pair[0].fields), pair[0])):
            kinds[shape.kind] += count
            present.update(dict.fromkeys(shape.fields, count))
            filled.update({name: count for name in shape.fields if name not in shape.empty})
        nearly_all = (1 - _STRAY) * kinds["object"]
        forms = {(name, shape.form(name)) for shape in counts for name in shape.fields}
        place = {name: index for index, name in enumerate(present)}
        return cls(
            kinds=sorted(kind for kind, count in kinds.items() if count >= _STRAY * kinds.total()),
            fields={
                name: FieldShape(
                    required=n > nearly_all,
                    may_be_empty=filled[name] <= nearly_all,
                    forms=sorted(form for form in get_args(Form) if (name, form) in forms),
                )
                for name, n in present.items()
            },
            ordered=all(list(shape.fields) == sorted(shape.fields, key=place.__getitem__) for shape in counts),
        )

    def conform(self, state: Json) -> Json:
        """An object with its fields spelt, ordered and written as the sample's are."""
        if not isinstance(state, dict):
            return state
        given = {name if name in self.fields else self._spelt.get(_folded(name)): state[name] for name in state}
        if None in given or len(given) < len(state):
            return state
        names = [name for name in (self.fields if self.ordered else given) if name is not None and name in given]
        return {name: self.fields[name].conform(given[name]) for name in names}

    @cached_property
    def _spelt(self) -> dict[str, str]:
        """A file's header "Subject" gives the field "subject", and a client may send either."""
        return {_folded(name): name for name in self.fields}

    def mismatch(self, shape: StateShape) -> str | None:
        """How a state differs from the sample's, in a sentence."""
        if shape.kind not in self.kinds:
            return f"The state is {_WORDS[shape.kind]}, and the policy was certified on {self._described()}."
        if shape.kind != "object":
            return None
        for name, field in self.fields.items():
            if field.required and name not in shape.fields:
                return f"The state lacks the field {quoted(name)}, which the certified sample has."
            if not field.may_be_empty and name in shape.empty:
                return f"The state's field {quoted(name)} is empty, and the certified sample has it filled in."
        for name in shape.fields:
            if name not in self.fields:
                return f"The state has a field {quoted(name)}, and the policy was certified on {self._described()}."
            if name not in shape.empty and (form := shape.form(name)) not in self.fields[name].forms:
                is_so = "is text, which it never is" if form == "text" else "is not text, as it is"
                return f"The state's field {quoted(name)} {is_so} in the certified sample."
        return None

    def _described(self) -> str:
        words = _WORDS | {"object": f"an object with {', '.join(map(quoted, list(self.fields)[:12])) or 'no fields'}"}
        return " or ".join(words[kind] for kind in self.kinds)


def _folded(name: str) -> str:
    return " ".join(name.lower().split())
