"""A run that stays in progress until it is stopped, so that a test need not race it. As a script, it is the CLI."""

import itertools
import time

from decisionlab import Lab
from decisionlab.cli import main
from decisionlab.stopping import check_stop


def stalling(ask, batches=3):
    """Like `ask`, but the batch after the first few waits for its run to be stopped."""
    calls = itertools.count()

    def stalled(*arguments):
        stalls = next(calls) == batches
        while stalls:
            check_stop()
            time.sleep(0.01)
        return ask(*arguments)

    return stalled


if __name__ == "__main__":
    Lab.ask = stalling(Lab.ask)
    main()
