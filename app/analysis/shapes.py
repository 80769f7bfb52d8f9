"""The shape of the states that a certificate was made on. A state of another shape is outside its promise."""

from collections import Counter
from collections.abc import Mapping
from typing import Literal, NamedTuple

from pydantic import BaseModel

from ..decisions import Json, as_text
from ..errors import quoted

Kind = Literal["text", "object", "list"]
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


class FieldShape(BaseModel):
    required: bool
    may_be_empty: bool
    text: bool  # always text in the sample, as every cell of a CSV is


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
        not_text = {name for shape in counts for name in shape.not_text}
        place = {name: index for index, name in enumerate(present)}
        return cls(
            kinds=sorted(kind for kind, count in kinds.items() if count >= _STRAY * kinds.total()),
            fields={
                name: FieldShape(
                    required=n > nearly_all, may_be_empty=filled[name] <= nearly_all, text=name not in not_text
                )
                for name, n in present.items()
            },
            ordered=all(list(shape.fields) == sorted(shape.fields, key=place.__getitem__) for shape in counts),
        )

    def conform(self, state: Json) -> Json:
        """An object with its fields in the sample's order, and as text where the sample's are."""
        if not isinstance(state, dict) or not state.keys() <= self.fields.keys():
            return state
        names = [name for name in self.fields if name in state] if self.ordered else state
        return {name: self._value(name, state[name]) for name in names}

    def _value(self, name: str, value: Json) -> Json:
        return as_text(value) if self.fields[name].text and not isinstance(value, dict | list) else value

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
            if self.fields[name].text and name in shape.not_text:
                return f"The state's field {quoted(name)} is not text, as it is in the certified sample."
        return None

    def _described(self) -> str:
        words = _WORDS | {"object": f"an object with {', '.join(map(quoted, list(self.fields)[:12])) or 'no fields'}"}
        return " or ".join(words[kind] for kind in self.kinds)
