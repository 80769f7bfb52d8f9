import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ..errors import InputError, NotFound, quoted
from ..files import save_file
from .common import JsonOption, print_json, print_table, progress_bar, say
from .run import RayOption, announce, load_here, resumable

if TYPE_CHECKING:
    from ..store import Store
    from ..studies.runs.export import Format

RunArgument = Annotated[str, typer.Argument(metavar="RUN_ID", help="An id or a name from `runs list`, or latest.")]
MaxErrorOption = Annotated[float | None, typer.Option(help="Judge it at this bound.", show_default="the run's own")]
ForceOption = Annotated[bool, typer.Option("--force", help="Delete it although something depends on it.")]

app = typer.Typer(help="Stored runs: list, show, compare, resume, probe, export and delete them.", no_args_is_help=True)


@contextmanager
def opened(run_id: str) -> Iterator[tuple["Store", str]]:
    from ..settings import load_settings
    from ..store import open_store

    with open_store(load_settings()) as store:
        yield store, _find(store, run_id)


def _find(store: "Store", wanted: str) -> str:
    """The run with this id, or else the newest with this name."""
    runs = store.list()
    found = [run for run in runs if wanted in (run.id, "latest")] or [run for run in runs if run.title == wanted]
    if not found:
        raise NotFound(f"There is no run {quoted(wanted)}. `decisionlab runs list` shows those there are.")
    return found[0].id


@app.command("list")
def list_runs(as_json: JsonOption = False) -> None:
    """The stored runs, newest first."""
    from ..settings import load_settings
    from ..store import open_store
    from ..studies.runs.report import summary
    from .reporting import history_row

    with open_store(load_settings()) as store:
        runs = [summary(store, run) for run in store.list()]
    if as_json:
        print_json(runs)
    elif runs:
        print_table(("Run", "Started", "Of", "Status", "Outcome"), map(history_row, runs))
    else:
        say("No runs yet. Try: decisionlab run example")


@app.command()
def show(run_id: RunArgument, max_error: MaxErrorOption = None, as_json: JsonOption = False) -> None:
    """A run's verdict and figures. No model is loaded."""
    from .reporting import show_run

    with opened(run_id) as (store, found):
        show_run(store, found, max_error, as_json)


@app.command()
def compare(
    a: Annotated[str, typer.Argument(metavar="A", help="The earlier run: an id or a name.")],
    b: Annotated[str, typer.Argument(metavar="B", help="The later run, whose labels judge both.")],
    model_a: Annotated[str, typer.Option(metavar="KEY", help="Which of A's models.", show_default="its best")] = "",
    model_b: Annotated[str, typer.Option(metavar="KEY", help="Which of B's models.", show_default="its best")] = "",
    as_json: JsonOption = False,
) -> None:
    """Two runs on their common rows: the paired difference, and the answers fixed and broken."""
    from ..studies.runs.differences import difference
    from .reporting import show_difference

    with opened(a) as (store, first):
        found = difference(store, first, _find(store, b), model_a, model_b)
    print_json(found) if as_json else show_difference(found)


@app.command()
def resume(run_id: RunArgument, ray: RayOption = "", as_json: JsonOption = False) -> None:
    """Carry on where a run stopped, and try its failures again."""
    from ..lab import Lab
    from ..studies.runs import resume as resuming

    with opened(run_id) as (store, found):
        if not resuming.is_complete(store, stored := store.get(found)):
            lab = Lab()
            if stored.models:
                load_here(lab, list(stored.models), ray)
            with resumable(store, found) as progress:
                resuming.resume(lab, store, found, progress, ray, announce)
    show(found, as_json=as_json)


@app.command()
def probe(
    run_id: RunArgument,
    limit: Annotated[int, typer.Option(min=1, metavar="N", help="How many cases to probe.")] = 50,
    as_json: JsonOption = False,
) -> None:
    """How often each model changes its answer when nothing that matters has changed."""
    from ..lab import Lab
    from ..studies.runs.probes import probe_run
    from ..studies.runs.stored import comparison
    from .reporting import show_probes

    with opened(run_id) as (store, found):
        load_here(lab := Lab(), list(comparison(store, found).models), "")
        with progress_bar() as progress:
            outcome = probe_run(lab, store, found, limit, progress, announce)
    print_json(outcome) if as_json else show_probes(outcome)


@app.command()
def export(
    run_id: RunArgument,
    out: Annotated[Path | None, typer.Option("--out", "-o", metavar="FILE", help="- is standard output.")] = None,
    form: Annotated[
        Literal["html", "csv", "json"] | None, typer.Option("--format", show_default="by --out's ending, or html")
    ] = None,
    max_error: MaxErrorOption = None,
) -> None:
    """Save a run as one HTML page, its answers as CSV, or its report as JSON."""
    from ..studies.runs import export as exporting

    chosen = form or _format_of(out)
    with opened(run_id) as (store, found):
        pieces = exporting.export(store, found, chosen, max_error)
        if out == Path("-"):
            sys.stdout.buffer.writelines(piece.encode() for piece in pieces)
        else:
            with save_file(path := out or Path(exporting.file_name(found, chosen))) as file:
                file.writelines(piece.encode() for piece in pieces)
            say(f"Saved {path}")


def _format_of(out: Path | None) -> "Format":
    endings: dict[str, Format] = {"": "html", ".html": "html", ".htm": "html", ".csv": "csv", ".json": "json"}
    if (ending := out.suffix.lower() if out else "") not in endings:
        raise InputError(f"A run is saved as .html, .csv or .json, not {ending}.")
    return endings[ending]


@app.command()
def delete(run_id: RunArgument, force: ForceOption = False) -> None:
    """Delete a run with the rows and predictions that nothing else uses. First names the policies that rest on it."""
    from ..settings import load_settings
    from ..studies.policies.deleting import delete_run

    with opened(run_id) as (store, found):
        delete_run(load_settings(), store, found, force)
    say(f"Deleted run {found}.")
