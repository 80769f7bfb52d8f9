"""One checker for every environment: does it keep the contract, and does it rank policies the right way round?"""

import math
from collections.abc import Iterator, Sequence
from itertools import chain, cycle, product
from statistics import fmean

from ..decisions import Decision, Limits, as_text, parse_decision, to_json
from ..errors import InputError, LabError
from .contract import Action
from .environment import QUESTION, Environment
from .policies import built_in
from .runner import Episode, replay, run_episodes

ORACLE_LEAD = 0.2
# Laya reads 192 tokens of question and options, and 512 in all. Plain English has about four characters a token.
MAX_QUESTION_CHARS = 680
MAX_STATE_CHARS = 1100


def check_env(env: Environment, seeds: int = 20, longest_loop: int = 2) -> None:
    """Play every task with every built-in policy and every short loop, and raise `LabError` at the first fault."""
    if "naive" not in env.rules.scripts:
        raise LabError(f"{env.name} has no script named naive.")
    for task in env.rules.tasks:
        starts = [(task, seed) for seed in range(seeds)]
        played = {name: run_episodes(env, policy, starts) for name, policy in built_in(env).items()}
        walks = (fault for episodes in played.values() for episode in episodes for fault in _walk(env, episode))
        for fault in chain(walks, _ranking(env, played["oracle"], played["random"], longest_loop)):
            raise LabError(f"{env.name}, task {task}: {fault}")


def _ranking(
    env: Environment, oracle: Sequence[Episode], random: Sequence[Episode], longest_loop: int
) -> Iterator[str]:
    if failed := [episode["seed"] for episode in oracle if not episode["success"]]:
        yield f"the oracle fails on seed {failed[0]}."
    lead = fmean(episode["score"] for episode in oracle) - fmean(episode["score"] for episode in random)
    if lead < ORACLE_LEAD:
        yield f"the oracle leads random play by {lead:.2f}; it must lead by {ORACLE_LEAD}."
    earned = fmean(sum(step["reward"] for step in episode["steps"]) for episode in oracle)
    looped = fmean(best_loop(env, episode, longest_loop) for episode in oracle)
    if looped > earned - 1e-6:
        yield f"repeating the same actions earns {looped:.2f}, and the oracle only {earned:.2f}."


def best_loop(env: Environment, oracle: Episode, longest: int) -> float:
    """The most reward that a constant or looping policy earns on the oracle's seed, chosen with hindsight.

    The loops are every short cycle of actions, and each opening of the oracle's own play, over and over.
    """
    actions: dict[str, Action] = {}
    for seen in replay(env, oracle["task"], oracle["seed"], oracle["steps"]):
        actions |= {} if seen.done else env.legal_actions()
    path = tuple(actions[step["action"] or ""] for step in oracle["steps"])
    loops = {loop for length in range(1, longest + 1) for loop in product(actions.values(), repeat=length)}
    loops |= {path[:length] for length in range(1, len(path))}
    # Where stopping at once is the oracle's play, that constant is no fault.
    return max(_loop_reward(env, oracle, loop) for loop in loops - {path})


def _loop_reward(env: Environment, start: Episode, loop: Sequence[Action]) -> float:
    seen, actions = env.reset(start["task"], start["seed"]), cycle(loop)
    while not seen.done:
        seen = env.step(next(actions))
    is_script = len(loop) > 1 and seen.steps_left > 0  # it came to an end by itself, so it is no loop
    return -math.inf if is_script else env.state.total_reward


def _walk(env: Environment, episode: Episode) -> Iterator[str]:
    """Play an episode again through JSON, as an outside agent would, and look at every state."""
    seed = episode["seed"]
    env.reset(episode["task"], seed)
    for step in episode["steps"]:
        legal = {} if env.observation.done else env.legal_actions()
        if step["action"] not in legal:
            yield f"seed {seed} plays differently the second time."
            return
        yield from (f"on seed {seed}, {fault}" for fault in _state_faults(env))
        if env.step(legal[step["action"]].model_dump(mode="json")).reward != step["reward"]:
            yield f"seed {seed} pays differently the second time."
    grade = env.observation.grade
    if not grade or grade.score != episode["score"]:
        yield f"seed {seed} ends differently the second time."
    elif not 0 <= grade.score <= 1:
        yield f"seed {seed} scores {grade.score}, outside 0 to 1."


def _state_faults(env: Environment) -> Iterator[str]:
    seen, legal = env.observation, env.legal_actions()
    if env.rules.observation_type.model_validate_json(seen.model_dump_json()) != seen:
        yield "the observation changes on its way through JSON."
    if len(legal) < len(env.rules.legal_actions(seen)):
        yield "two legal actions share a label."
    if not set(env.right_actions()) <= set(legal.values()):
        yield "the oracle wants an action that is not legal."
    yield from _decision_faults(env.decision())


def _decision_faults(decision: Decision) -> Iterator[str]:
    try:
        parse_decision(**to_json(decision.wire(), "The decision"), limits=Limits())
    except InputError as error:
        yield f"the decision is refused. {error}"
    question = decision.questions[QUESTION]
    asked = len(question.instructions) + sum(len(key) + len(as_text(text)) for key, text in question.options)
    for what, length, limit in ("question", asked, MAX_QUESTION_CHARS), ("state", len(decision.state), MAX_STATE_CHARS):
        if length > limit:
            yield f"the {what} has {length} characters, too many for Laya's window; the limit is {limit}."
