"""Loading models from a command, with each one's progress on show."""

import threading

from ..lab import Lab, Models
from .common import progress_bar


def load_with_progress(lab: Lab, models: Models) -> None:
    loaded = threading.Event()
    with progress_bar() as progress:

        def watch() -> None:
            while not loaded.wait(0.2):
                for card in lab.describe_all().values():
                    if card.wait_seconds:
                        progress(f"{card.name}: Waiting {card.wait_seconds} s for its rate limit")
                    elif card.status == "loading":
                        progress(f"{card.name}: {card.step}", card.progress or 0, 0 if card.progress is None else 1)

        threading.Thread(target=watch, daemon=True).start()
        try:
            lab.load(models)
        finally:
            loaded.set()
