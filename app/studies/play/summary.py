"""From episodes to a result: means with intervals by policy, by task and by threshold."""

import math
from collections.abc import Mapping, Sequence
from functools import partial

from ...analysis import mean_interval, paired_difference, share_interval
from ...analysis.intervals import Mean, excludes_zero
from ...decisions.formatting import number, percent
from ...envs.runner import Episode, Threshold
from .plan import PlayPlan
from .results import EpisodeRecord, PlayFigures, PlayIntervals, PlayStanding, PlaySummary, PlayTable

Outcomes = list[tuple[list[Threshold], EpisodeRecord]]  # each record with the thresholds that lead to it
Records = Mapping[str, Sequence[EpisodeRecord]]  # by policy, at one threshold
COLUMNS = {"score": "Score", "success_rate": "Success rate", "steps": "Steps", "handoffs": "Hand-offs"}
_CUT_SHORT = {"state", "instructions", "options"}


def outcomes(policy: str, episodes: Sequence[Episode]) -> Outcomes:
    return [(episode["thresholds"], _record(policy, episode)) for episode in episodes]


def summarise(plan: PlayPlan, played: Mapping[str, Outcomes], names: Mapping[str, str]) -> PlaySummary:
    """`names` are the models' shown names, by key."""
    chosen, standing = _at(played, plan.threshold), _standing(played, plan.threshold, names)
    return PlaySummary(
        **dict(standing),
        **plan.model_dump(include={"env", "tasks", "options", "seeds", "measure"}),
        by_task={task: _by_policy(_of_task(chosen, task)) for task in plan.tasks},
        sweep=[_standing(played, threshold, names) for threshold in plan.thresholds if plan.sweep],
        table=PlayTable(columns=["Policy", *COLUMNS.values()], rows=table_rows(standing.policies)),
        records=[record for records in chosen.values() for record in records],
    )


def _standing(played: Mapping[str, Outcomes], threshold: Threshold, names: Mapping[str, str]) -> PlayStanding:
    policies = _by_policy(chosen := _at(played, threshold))
    compared = {name: figures for name, figures in policies.items() if not figures.left_out}
    silent = [
        f"{names.get(name, name)} answered nothing, and is left out: {figures.error}"
        for name, figures in policies.items()
        if figures.left_out
    ]
    headline = " ".join([_headline(chosen, compared, names), *silent] if compared else silent)
    return PlayStanding(threshold=threshold, headline=headline, policies=policies)


def table_rows(policies: Mapping[str, PlayFigures]) -> list[list[str]]:
    return [[name, *(_cell(figures, column) for column in COLUMNS)] for name, figures in policies.items()]


def _cell(figures: PlayFigures, column: str) -> str:
    if figures.left_out:
        return "–"
    write = percent if column == "success_rate" else partial(number, digits=2)
    low, high = getattr(figures.intervals, column) or (0, 0)
    return write(getattr(figures, column)) + (f" ({write(low)} to {write(high)})" if low < high else "")


def _at(played: Mapping[str, Outcomes], threshold: Threshold) -> Records:
    return {name: [record for leading, record in found if threshold in leading] for name, found in played.items()}


def _of_task(played: Records, task: str) -> Records:
    return {name: [record for record in records if record.task == task] for name, records in played.items()}


def _record(policy: str, episode: Episode) -> EpisodeRecord:
    steps = episode["steps"]
    return EpisodeRecord(
        policy=policy,
        task=episode["task"],
        seed=episode["seed"],
        score=episode["score"],
        success=episode["success"],
        steps=len(steps),
        handoffs=sum(step["handed_off"] for step in steps),
        reward=round(sum(step["reward"] for step in steps), 4),
        cut_short=sum(any(flag["kind"] in _CUT_SHORT for flag in step["flags"]) for step in steps),
        error=episode["failure"],
        answered=any(step["probs"] or step["flags"] for step in steps),
    )


def _by_policy(played: Records) -> dict[str, PlayFigures]:
    return {name: _figures(records) for name, records in played.items()}


def _figures(records: Sequence[EpisodeRecord]) -> PlayFigures:
    score, steps, handoffs, reward = (_mean(records, name) for name in ("score", "steps", "handoffs", "reward"))
    successes = sum(record.success for record in records)
    errors = [record.error for record in records if record.error]
    return PlayFigures(
        score=score.mean,
        steps=steps.mean,
        handoffs=handoffs.mean,
        reward=reward.mean,
        success_rate=successes / len(records),
        intervals=PlayIntervals(
            score=score.interval,
            steps=steps.interval,
            handoffs=handoffs.interval,
            reward=reward.interval,
            success_rate=share_interval(successes, len(records)),
        ),
        episodes=len(records),
        failed=len(errors),
        error=errors[0] if errors else None,
        left_out=len(errors) == len(records) and not any(record.answered for record in records),
        cut_short=sum(record.cut_short for record in records),
    )


def _mean(records: Sequence[EpisodeRecord], name: str) -> Mean:
    found = mean_interval([getattr(record, name) for record in records], bounds=(0, 1) if name == "score" else None)
    floor = 0.0 if name in ("steps", "handoffs") else -math.inf
    return Mean(found.mean, found.interval and [max(floor, end) for end in found.interval])


def _headline(played: Records, policies: Mapping[str, PlayFigures], names: Mapping[str, str]) -> str:
    """The best policy that takes some steps itself, the oracle aside, and whether its lead is more than chance."""

    def scoring(name: str) -> str:
        handoffs, score = policies[name].handoffs, number(policies[name].score, 2)
        return f"{score} with {number(handoffs, 1)} hand-offs an episode" if handoffs else score

    acting = [name for name, figures in policies.items() if name != "oracle" and figures.handoffs < figures.steps]
    idle = [names.get(name, name) for name in policies if name not in (*acting, "oracle")]
    sentences = []
    if acting:
        best, *rest = sorted(acting, key=lambda name: -policies[name].score)
        sentences.append(f"{names.get(best, best)} scores {scoring(best)}")
        if rest:
            ours, theirs = ([record.score for record in played[name]] for name in (best, rest[0]))
            clear = excludes_zero(paired_difference(ours, theirs, bounds=(0, 1)).interval)
            relation = "ahead of" if clear else "too close to call against"
            sentences[0] += f", {relation} {names.get(rest[0], rest[0])} at {scoring(rest[0])}"
    if idle:
        who = f"{idle[0]} hands" if len(idle) == 1 else f"{', '.join(idle[:-1])} and {idle[-1]} hand"
        sentences.append(f"{who} off every step")
    if "oracle" in policies:
        sentences.append(f"The oracle scores {scoring('oracle')}")
    return " ".join(f"{sentence}." for sentence in sentences)
