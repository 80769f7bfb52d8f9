"""The one episode runner. Episodes advance together, so that a policy is asked about all of them at once.

Several thresholds share an episode for as long as they would play it alike, and it forks where they part.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from ..decisions import Answer, Flag, Measure, Result, acts, confidence
from ..stopping import check_stop
from .contract import Observation
from .environment import QUESTION, Environment
from .policies import Policy

Threshold = float | None  # None: there is no person to hand a step to


class EpisodeStep(TypedDict):
    action: str | None  # the label of what was done; None when the policy failed
    choice: str | None  # what the policy wanted
    probs: dict[str, float]
    confidence: float | None
    flags: list[Flag]
    handed_off: bool
    reward: float
    error: str | None


class Episode(TypedDict):
    task: str
    seed: int
    thresholds: list[Threshold]  # all that play it this way
    steps: list[EpisodeStep]
    score: float
    success: bool
    failure: str | None


def run_episodes(
    env: Environment,
    policy: Policy,
    starts: Iterable[tuple[str, int]],
    thresholds: Sequence[Threshold] = (None,),
) -> list[Episode]:
    """Play each (task, seed) at each threshold. A step below the threshold is the oracle's."""
    ended = dict(episodes_as_they_end(env, policy, starts, thresholds, "top_prob", lambda steps_taken: None))
    return [episode for place in sorted(ended) for episode in ended[place]]


def episodes_as_they_end(
    env: Environment,
    policy: Policy,
    starts: Iterable[tuple[str, int]],
    thresholds: Sequence[Threshold],
    measure: Measure,
    on_round: Callable[[int], object],
) -> Iterator[tuple[int, list[Episode]]]:
    """Each start's place and its forks, as soon as all of those have ended."""
    running = [(place, _Playing(env, task, seed, thresholds)) for place, (task, seed) in enumerate(starts)]
    ended: dict[int, list[Episode]] = {}
    while running:
        check_stop()
        on_round(len(running[0][1].episode["steps"]))
        answered = zip(running, policy([playing.env for _, playing in running]), strict=True)
        forks = [(place, fork) for (place, playing), result in answered for fork in playing.advance(result, measure)]
        running = [(place, playing) for place, playing in forks if not playing.over]
        for place, playing in forks:
            if playing.over:
                ended.setdefault(place, []).append(playing.episode)
        for place in sorted(ended.keys() - {place for place, _ in running}):
            yield place, ended.pop(place)


def replay(env: Environment, task: str, seed: int, steps: Iterable[EpisodeStep]) -> Iterator[Observation]:
    """Take `env` through these steps, with the observation at the start and after each."""
    yield env.reset(task, seed)
    for step in steps:
        if step["action"]:
            yield env.step(env.legal_actions()[step["action"]])


def log_lines(episode: Episode, env: str, policy: str) -> Iterator[str]:
    steps = episode["steps"]
    yield f"[START] task={episode['task']} env={env} model={policy}"
    for number, step in enumerate(steps, 1):
        action, error = (step["action"] or "null").replace(" ", "_"), " ".join((step["error"] or "null").split())
        done = str(number == len(steps)).lower()
        yield f"[STEP] step={number} action={action} reward={step['reward']:z.2f} done={done} error={error}"
    success, rewards = str(episode["success"]).lower(), ",".join(f"{step['reward']:z.2f}" for step in steps)
    yield f"[END] success={success} steps={len(steps)} score={episode['score']:.2f} rewards={rewards}"


class _Playing:
    """An episode in progress, with the thresholds that have played it alike so far."""

    def __init__(
        self,
        like: Environment,
        task: str,
        seed: int,
        thresholds: Sequence[Threshold],
        steps: Sequence[EpisodeStep] = (),
    ) -> None:
        self.env = Environment(like.name, like.rules, like.options.model_dump())
        list(replay(self.env, task, seed, steps))
        self.episode = Episode(
            task=task, seed=seed, thresholds=list(thresholds), steps=list(steps), score=0.0, success=False, failure=None
        )

    @property
    def over(self) -> bool:
        return self.episode["failure"] is not None or self.env.observation.done

    def advance(self, result: Result, measure: Measure) -> list["_Playing"]:
        if "error" in result:
            return [self._fail(result["error"])]
        answer, episode = result["answers"][QUESTION], self.episode
        handlings: dict[str, list[Threshold]] = {}
        for threshold in episode["thresholds"]:
            handlings.setdefault(_handling(answer, threshold, measure), []).append(threshold)
        episode["thresholds"], *others = handlings.values()
        forks = [_Playing(self.env, episode["task"], episode["seed"], group, episode["steps"]) for group in others]
        return [
            playing._follow(handling, answer, measure)
            for handling, playing in zip(handlings, [self, *forks], strict=True)
        ]

    def _follow(self, handling: str, answer: Answer, measure: Measure) -> "_Playing":
        if handling == "fail":
            return self._fail(" ".join(flag["message"] for flag in answer["flags"]), answer["flags"])
        handed_off = handling == "hand off"
        seen = self.env.step(self.env.right_actions()[0] if handed_off else self.env.legal_actions()[answer["choice"]])
        step = EpisodeStep(
            action=seen.last_action,
            choice=answer["choice"],
            probs=answer["probs"],
            confidence=confidence(answer, measure),
            flags=answer["flags"],
            handed_off=handed_off,
            reward=seen.reward or 0.0,
            error=seen.last_error,
        )
        self.episode["steps"].append(step)
        if seen.grade:
            self.episode.update({"score": seen.grade.score, "success": seen.grade.success})
        return self

    def _fail(self, error: str, flags: Sequence[Flag] = ()) -> "_Playing":
        step = EpisodeStep(
            action=None,
            choice=None,
            probs={},
            confidence=None,
            flags=[*flags],
            handed_off=False,
            reward=0.0,
            error=error,
        )
        self.episode["steps"].append(step)
        self.episode["failure"] = error
        return self


def _handling(answer: Answer, threshold: Threshold, measure: Measure) -> str:
    """With no person at hand confidence is not needed, but an answer that must never be acted on ends the episode."""
    if threshold is not None:
        return "act" if acts(answer, threshold, measure) else "hand off"
    return "act" if all(flag["kind"] == "no_confidence" for flag in answer["flags"]) else "fail"
