"""Episodes that show whether a model gets a job done, and stops."""

from .checker import check_env
from .contract import Action, Effect, Grade, Observation, Options, Rules, Task
from .environment import Environment, State
from .registry import make, names

__all__ = [
    "Action",
    "Effect",
    "Environment",
    "Grade",
    "Observation",
    "Options",
    "Rules",
    "State",
    "Task",
    "check_env",
    "make",
    "names",
]
