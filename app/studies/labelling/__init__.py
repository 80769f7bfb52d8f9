"""From no labels to a certificate: teach a model on the rows that teach most, then prove it on random ones.

    job = LabellingJob(lab, store, start(store, name, cases, Setup(questions=...)))
    label_with(job, function_labeller(lambda state, name, question: ...), budget=200)
    run_id = finish(job)

docs/labelling.md says why the bound holds.
"""

from .job import LabellingJob
from .loop import function_labeller, label, label_with
from .results import finish, write_labelled
from .state import SKIP, Setup, jobs, start

__all__ = [
    "SKIP",
    "LabellingJob",
    "Setup",
    "finish",
    "function_labeller",
    "jobs",
    "label",
    "label_with",
    "start",
    "write_labelled",
]
