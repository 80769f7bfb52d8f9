"""One checker for every environment: does it keep the contract, and does it rank policies the right way round?"""

from collections.abc import Iterator, Sequence
from statistics import fmean

from ..decisions import Decision, Limits, as_text, parse_decision, to_json
from ..errors import InputError, LabError
from .environment import QUESTION, Environment
from .policies import built_in
from .runner import Episode, run_episodes

ORACLE_LEAD = 0.2
# Laya reads 192 tokens of question and options, and 512 in all. Plain English has about four characters a token.
MAX_QUESTION_CHARS = 680
MAX_STATE_CHARS = 1100


def check_env(env: Environment, seeds: int = 20) -> None:
    """Play every task with every built-in policy, and raise `LabError` at the first fault."""
    if "naive" not in env.rules.scripts:
        raise LabError(f"{env.name} has no script named naive.")
    for task in env.rules.tasks:
        starts = [(task, seed) for seed in range(seeds)]
        played = {name: run_episodes(env, policy, starts) for name, policy in built_in(env).items()}
        walks = (fault for episodes in played.values() for episode in episodes for fault in _walk(env, episode))
        if fault := next(walks, None) or next(_ranking(played["oracle"], played["random"]), None):
            raise LabError(f"{env.name}, task {task}: {fault}")


def _ranking(oracle: Sequence[Episode], random: Sequence[Episode]) -> Iterator[str]:
    if failed := [episode["seed"] for episode in oracle if not episode["success"]]:
        yield f"the oracle fails on seed {failed[0]}."
    lead = fmean(episode["score"] for episode in oracle) - fmean(episode["score"] for episode in random)
    if lead < ORACLE_LEAD:
        yield f"the oracle leads random play by {lead:.2f}; it must lead by {ORACLE_LEAD}."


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
