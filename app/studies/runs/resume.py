"""Taking up a stored run, of any kind, where it was broken off."""

from collections.abc import Callable

from ...lab import Lab
from ...store import Run, Store
from ..jobs import Progress, silent
from ..model_set import open_models
from .compare import calls_left, execute
from .stored import COMPARE, About


def is_complete(store: Store, stored: Run) -> bool:
    """Whether resuming would ask nothing. A proof rests on the answers that it had, so its run never resumes."""
    if stored.kind == COMPARE and About.of(stored).proof:
        return True
    return stored.status == "done" and not any(map(store.answers(stored.id).first_error, stored.models))


def resume(
    lab: Lab,
    store: Store,
    run_id: str,
    progress: Progress = silent,
    ray: str = "",
    announce: Callable[[str], None] | None = None,
) -> None:
    """`announce` is told, before any call, which hosts get how many."""
    stored = store.get(run_id)
    if is_complete(store, stored):
        return
    if stored.kind == COMPARE:
        with open_models(lab, list(stored.models), ray) as model_set:
            if announce and (sentence := calls_left(model_set, store, run_id).sentence):
                announce(sentence)
            execute(model_set, store, run_id, progress)
    else:
        from ..play import resume_play

        resume_play(lab, store, run_id, progress)
