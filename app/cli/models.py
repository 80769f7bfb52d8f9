from typing import Annotated, Any

import typer

from .common import JsonOption, ModelsOption, print_json, print_table, say
from .runs import ForceOption

_NOT_CONTACTED = "not contacted"

app = typer.Typer()


@app.callback(invoke_without_command=True)
def models(context: typer.Context, models: ModelsOption = "", as_json: JsonOption = False) -> None:
    """Load the models, and show how each one is doing."""
    from ..lab import Lab
    from .loading import load_with_progress

    if context.invoked_subcommand:
        return None
    lab = Lab()
    keys = lab.select(models) if models else lab.order
    load_with_progress(lab, models)
    status = lab.status()
    cards = {key: status["models"][key] for key in keys}
    if as_json:
        return print_json(status | {"models": cards, "order": keys})
    columns = "Key", "Model", "Status", "Size", "Device", "Engine", "Loaded in"
    print_table(columns, [(key, card["name"], _status(card), *_details(card)) for key, card in cards.items()])
    for key, card in cards.items():
        if card["status"] == "error":
            say(f"{key}: {card['error']} {card['remedy']}")
        elif _status(card) == _NOT_CONTACTED:
            say(f"{key}: A remote model is asked only when named. To try it: decisionlab models --models {key}")
        elif card.get("engine_note"):
            say(f"{key}: {card['engine_note']}", "dim")


@app.command()
def delete(key: Annotated[str, typer.Argument(help="From `decisionlab models`.")], force: ForceOption = False) -> None:
    """Delete a model's folder. First names what depends on it."""
    from ..lab import Lab
    from ..store import open_store
    from ..studies.policies.deleting import delete_model

    with open_store((lab := Lab()).settings) as store:
        delete_model(lab, store, key, force)
    say(f"Deleted {key}.")


def _status(card: dict[str, Any]) -> str:
    return _NOT_CONTACTED if card["status"] == "ready" and card.get("connected") is False else str(card["status"])


def _details(card: dict[str, Any]) -> tuple[str | None, ...]:
    if _status(card) != "ready":
        return (None,) * 4
    size = f"{card['parameters'] / 1e6:.3g}M" if card["parameters"] else None
    return size, card["device"], f"{card['engine']}, {card['precision']}", f"{card['load_seconds']:.1f} s"
