"""DecisionLab: which decision model, at what threshold, and how often will it be wrong when it acts?"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from .version import VERSION

if TYPE_CHECKING:
    from .errors import LabError as LabError
    from .lab import Lab as Lab
    from .process import tune_process as tune_process
    from .serving.local import import_policy as import_policy
    from .serving.local import policy as policy
    from .studies.labelling.loop import label as label
    from .studies.play import play as play
    from .studies.policies.applying import apply as apply
    from .studies.policies.renewing import renew as renew
    from .studies.runs.compare import run as run
    from .studies.runs.deployment import cascade as cascade
    from .studies.runs.deployment import deploy as deploy
    from .studies.runs.differences import compare_runs as compare_runs
    from .studies.runs.probes import probe as probe
    from .studies.training.study import train as train

__version__ = VERSION

# The libraries read these as they are imported, so they are set before any of them is.
os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"

_HOMES = {
    "Lab": ".lab",
    "LabError": ".errors",
    "apply": ".studies.policies.applying",
    "cascade": ".studies.runs.deployment",
    "compare_runs": ".studies.runs.differences",
    "deploy": ".studies.runs.deployment",
    "import_policy": ".serving.local",
    "label": ".studies.labelling.loop",
    "play": ".studies.play",
    "policy": ".serving.local",
    "probe": ".studies.runs.probes",
    "renew": ".studies.policies.renewing",
    "run": ".studies.runs.compare",
    "train": ".studies.training.study",
    "tune_process": ".process",
}


def __getattr__(name: str) -> Any:
    """Import the public names on first use, which keeps `decisionlab --help` instant."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
