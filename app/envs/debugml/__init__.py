"""A simulated ML pipeline is misconfigured, and the policy repairs it. After DebugML.

A step earns the change in 0.5 accuracy + 0.25 precision + 0.25 recall. It costs 0.01 if it changes nothing, or else
0.02 if it repeats the last action or returns to an earlier configuration. First reaching an accuracy of 0.9 earns 0.05.

Half of the score is the goal, which is also success: scaled, split at 0.2 and 3 to 5 features, or for
`stability_optimization`, untouched. The other half is nearness to the episode's best accuracy. Each step beyond the
shortest way there costs 0.01, and 0.015 in `stability_optimization`.

Unlike the original's, accuracy is a function of the configuration and the bonus is paid once, so going round in circles
gains nothing.
"""

from .rules import DebugML

RULES = DebugML
