from typing import Any

from .common import JsonOption, ModelsOption, print_json, print_table, say


def models(models: ModelsOption = "", as_json: JsonOption = False) -> None:
    """Load the models, and show how each one is doing."""
    from ..lab import Lab
    from .loading import load_with_progress

    lab = Lab()
    keys = lab.select(models)
    load_with_progress(lab, models)
    status = lab.status()
    cards = {key: status["models"][key] for key in keys}
    if as_json:
        return print_json(status | {"models": cards, "order": keys})
    columns = "Key", "Model", "Status", "Size", "Device", "Engine", "Loaded in"
    print_table(columns, [(key, card["name"], card["status"], *_details(card)) for key, card in cards.items()])
    for key, card in cards.items():
        if card["status"] == "error":
            say(f"{key}: {card['error']} {card['remedy']}")


def _details(card: dict[str, Any]) -> tuple[str | None, ...]:
    if card["status"] != "ready":
        return (None,) * 4
    size = f"{card['parameters'] / 1e6:.3g}M" if card["parameters"] else None
    return size, card["device"], f"{card['engine']}, {card['precision']}", f"{card['load_seconds']:.1f} s"
