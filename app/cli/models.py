from typing import Any

from .common import JsonOption, ModelsOption, print_json, print_table, say

_NOT_CONTACTED = "not contacted"


def models(models: ModelsOption = "", as_json: JsonOption = False) -> None:
    """Load the models, and show how each one is doing."""
    from ..lab import Lab
    from .loading import load_with_progress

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


def _status(card: dict[str, Any]) -> str:
    return _NOT_CONTACTED if card["status"] == "ready" and card.get("connected") is False else str(card["status"])


def _details(card: dict[str, Any]) -> tuple[str | None, ...]:
    if _status(card) != "ready":
        return (None,) * 4
    size = f"{card['parameters'] / 1e6:.3g}M" if card["parameters"] else None
    return size, card["device"], f"{card['engine']}, {card['precision']}", f"{card['load_seconds']:.1f} s"
