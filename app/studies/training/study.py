"""A file of cases in, a model's folder out."""

import os
import secrets
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from ...backends.families.arthur.network import TIERS
from ...backends.loading.discovery import folder_key
from ...datasets import Dataset
from ...decisions import Decision, Json, Result
from ...errors import InputError, ModelError, unknown
from ...lab import Lab
from ...version import VERSION
from ..batches import take_turns
from ..jobs import Progress, silent
from ..model_set import local_models
from ..runs.compare import File, read_dataset
from .learning import Learnt, learn
from .lesson import MIN_EXAMPLES, Tally, prepare
from .subprocess import call_in_subprocess

DEFAULT_TIER = "base"
MAX_QUESTIONS_NOTED = 20
TEACHERS_SHARE = 0.9  # of the progress bar


def train(
    file: File,
    out: File | None = None,
    *,
    text_column: str = "",
    label_column: str = "",
    questions: File | Mapping[str, Json] | None = None,
    tier: str = DEFAULT_TIER,
    teacher: str = "",
    seed: int = 0,
    lab: Lab | None = None,
    progress: Progress = silent,
) -> dict[str, Json]:
    """Train an Arthur into the new folder `out`, by default in the models folder. Returns what `--json` prints."""
    lab = lab or Lab()
    folder = Path(out).expanduser() if out else lab.settings.models_dir / folder_key(Path(file).stem)
    check_plan(lab, folder, tier, teacher)
    data = read_dataset(file, text_column, label_column, questions)
    return train_on(lab, data, folder, tier, teacher, seed, progress)


def check_plan(lab: Lab, folder: Path, tier: str, teacher: str) -> None:
    """All that can be refused before the work starts."""
    if tier not in TIERS:
        raise InputError(unknown("tier", tier, TIERS), ("tier",))
    if teacher:
        lab.select([teacher])
    _refuse_if_there(folder)
    lab.refresh()
    if _is_in_lab(lab, folder) and (key := folder_key(folder.name)) in lab.order:
        raise InputError(f"The lab already has a model with the key {key}. Choose another name.", ("name",))


def train_on(
    lab: Lab, data: Dataset, folder: Path, tier: str, teacher: str, seed: int, progress: Progress
) -> dict[str, Json]:
    with _scratch_beside(folder):  # finds out now, not after the work, whether the place can be written
        pass
    share = TEACHERS_SHARE if teacher else 0
    asking = partial(_ask_teacher, lab, teacher, _part_of(progress, 0, share)) if teacher else None
    lesson, tally = prepare(data.cases, seed, asking)
    learnt = call_in_subprocess(partial(learn, lesson, tier, seed), _part_of(progress, share, 1))
    record = {"data": data.name, "data_hash": data.hash, "seed": seed, "teacher": teacher or None, **tally._asdict()}
    record |= {"calibrated_on": learnt.calibrated_on, "calibration_accuracy": round(learnt.accuracy, 4)}
    asked = [question.wire() for question in lesson.questions[:MAX_QUESTIONS_NOTED]]
    config = learnt.checkpoint.config.model_copy(update={"training": record | {"lab": VERSION, "questions": asked}})
    _publish(replace(learnt.checkpoint, config=config).files(), folder)
    lab.refresh()
    key = folder_key(folder.name) if _is_in_lab(lab, folder) else None
    about = {"key": key, "folder": str(folder), "tier": tier, "parameters": learnt.checkpoint.network.table.size}
    return about | record | {"notes": list(_notes(tally, learnt, teacher)), "data_notes": data.notes}


def _is_in_lab(lab: Lab, folder: Path) -> bool:
    homes = lab.settings.models_dir.resolve(), lab.settings.trained_dir.resolve()
    return folder.resolve().parent in homes and not folder.name.startswith((".", "__"))


def _part_of(progress: Progress, start: float, end: float) -> Progress:
    def report(step: str, done: float = 0, total: float = 0) -> None:
        share = start + (end - start) * done / total if total else start
        progress(step, share, 1 if total or start else 0)

    return report


def _ask_teacher(lab: Lab, key: str, progress: Progress, decisions: Sequence[Decision]) -> dict[int, Result]:
    if not decisions:
        raise InputError("Every row has its labels, so a teacher has nothing to add. Leave it out.", ("teacher",))

    def asking(step: str, done: float = 0, total: float = 0) -> None:
        progress(f"Asking {key}: {step}", done, total)

    progress(f"Loading {key}")
    results: dict[int, Result] = {}
    with closing(take_turns(local_models(lab, [key]), decisions, {key: range(len(decisions))}, asking)) as turns:
        for turn in turns:
            results.update(zip(turn.numbers, turn.results, strict=True))
    if all("error" in result for result in results.values()):
        raise ModelError(f"The teacher, {key}, answered no row. {results[0]['error']}")
    return results


def _notes(tally: Tally, learnt: Learnt, teacher: str) -> Iterator[str]:
    source = f", {tally.from_teacher:,} of them from {teacher}" if teacher else ""
    yield f"It learnt from {tally.answers:,} answers{source}."
    outcome = "matched the label or the teacher on" if tally.from_teacher else "was right on"
    yield f"While calibrating, it {outcome} {learnt.accuracy:.1%} of {learnt.calibrated_on:,} unseen answers."
    yield f"{tally.held_back:,} of the {tally.rows:,} rows are held back: a run on the same file judges it on those."
    if tally.unused:
        reason = f"{teacher} failed on them or flagged its answer" if teacher else "they have no label"
        yield f"{tally.unused:,} rows were left out, because {reason}."
    if tally.too_rare:
        yield f"{tally.too_rare:,} answers were left out, because their questions have fewer than {MIN_EXAMPLES}."
    if tally.cut_short:
        yield f"{tally.cut_short:,} states are longer than it reads. It learnt their start, and will defer those."


def _refuse_if_there(folder: Path) -> None:
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} exists, and training never overwrites. Choose another name.", ("name",))


@contextmanager
def _scratch_beside(folder: Path) -> Iterator[Path]:
    """A hidden folder, which the lab never takes for a model."""
    scratch = folder.resolve().parent / f".training-{secrets.token_hex(4)}"
    try:
        scratch.mkdir(parents=True)
        yield scratch
    except OSError as error:
        raise InputError(f"{folder} cannot be written: {error.strerror}.") from None
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _publish(files: Mapping[str, bytes], folder: Path) -> None:
    """The folder appears whole or not at all."""
    with _scratch_beside(folder) as scratch:
        for name, content in files.items():
            with (scratch / name).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        _refuse_if_there(folder)
        if folder.exists():
            folder.rmdir()
        scratch.rename(folder)
