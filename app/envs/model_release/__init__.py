"""Read three documents, correct a release package and pick its channel. After Model Release Env.

Inspecting a document earns 0.04, and `submit` pays the score. Each of three fields and the channel is worth 0.25; a
wrong or useless action costs 0.05.

The channel is `hold` on an open critical safety finding or latency more than 10% worse, `beta` while red-teaming or the
compliance review is unfinished, and otherwise `public`. Each is right on a third of the seeds. Unlike in the original:

- A field is a choice among the right value and near misses, offered once its document is inspected.
- Each field and the channel can be set once, so guessing against `critical_gaps` does not pay.
- Success takes 0.75 and the right channel, so an unsafe public launch never succeeds.
"""

from .rules import ModelRelease

RULES = ModelRelease
