"""The built-in cases. Demos are data: one file a group in `demos/`, shown in the order of the file names."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ..decisions import Case, Json, Limits, parse_decision
from ..errors import NotFound, unknown
from .dataset import Dataset, dataset
from .files import read_document

EXAMPLE = Path(__file__).with_name("shop-messages.csv")
_FOLDER = Path(__file__).with_name("demos")
_GENERATED_FAMILY = "environments"
_DEMOS_NOTE = "The demos are invented, and their references are model-labelled readings, not ground truth."
_EXAMPLE_NOTE = "The example's messages are invented, and model-labelled."


@dataclass(frozen=True)
class Demo:
    group: str
    title: str
    case: Case

    def wire(self) -> dict[str, Json]:
        labels = {"references": self.case.references, "high_stakes": list(self.case.high_stakes)}
        return {"id": self.case.id, "group": self.group, "title": self.title, **self.case.decision.wire(), **labels}


@dataclass(frozen=True)
class _Group:
    about: dict[str, str]
    demos: list[Demo]


def _demo(group: str, fields: Json) -> Demo:
    decision = parse_decision(fields["state"], fields["questions"], Limits())
    case = Case(fields["id"], decision, fields.get("references", {}), (group,), tuple(fields.get("high_stakes", ())))
    return Demo(group, fields["title"], case)


@cache
def _groups() -> dict[str, _Group]:
    files = (read_document(path.read_bytes(), path.name) for path in sorted(_FOLDER.glob("*.json")))
    return {
        file["id"]: _Group(
            {field: file[field] for field in ("id", "family", "label", "description")},
            [_demo(file["id"], fields) for fields in file["demos"]],
        )
        for file in files
    }


def load_demos(group: str | None = None) -> list[Demo]:
    if group and group not in _groups():
        raise NotFound(unknown("group", group, _groups()))
    return [demo for key, each in _groups().items() if not group or key == group for demo in each.demos]


def load_groups() -> list[dict[str, Json]]:
    return [
        {
            **group.about,
            "demos": len(group.demos),
            "questions": sum(len(demo.case.decision.questions) for demo in group.demos),
            "references": sum(len(demo.case.references) for demo in group.demos),
        }
        for group in _groups().values()
    ]


def example_notes(data: bytes) -> list[str]:
    """Where the example's labels come from, under whatever name the file arrives."""
    return [_EXAMPLE_NOTE] if data == EXAMPLE.read_bytes() else []


def demo_dataset() -> Dataset:
    """The written demos, without those that are generated from the environments."""
    groups = (group for group in _groups().values() if group.about["family"] != _GENERATED_FAMILY)
    return dataset("demos", [demo.case for group in groups for demo in group.demos], notes=[_DEMOS_NOTE])
