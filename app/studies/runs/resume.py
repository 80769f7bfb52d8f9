"""Taking up a stored run, of any kind, where it was broken off."""

from ...lab import Lab
from ...store import Run, Store
from ..jobs import Progress, silent
from ..model_set import open_models
from .compare import execute
from .report import COMPARE


def is_complete(store: Store, stored: Run) -> bool:
    """Whether resuming would ask nothing."""
    sheet = store.sheet(stored.id)
    return stored.status == "done" and not any(map(sheet.first_error, stored.models))


def resume(lab: Lab, store: Store, run_id: str, progress: Progress = silent, ray: str = "") -> None:
    stored = store.get(run_id)
    if is_complete(store, stored):
        return
    if stored.kind == COMPARE:
        with open_models(lab, list(stored.models), ray) as model_set:
            execute(model_set, store, run_id, progress)
    else:
        from ..play import resume_play

        resume_play(lab, store, run_id, progress)
