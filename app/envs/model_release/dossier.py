"""The seeded facts of a release: documents that give evidence, and for each field the right value among near misses."""

from collections.abc import Sequence
from random import Random
from typing import Literal, NamedTuple

from ..contract import Task

Channel = Literal["public", "beta", "hold"]
MAX_STEPS = 10
TASKS = {
    "card_completion_easy": Task("Complete the model card. Red-teaming may be unfinished.", MAX_STEPS),
    "policy_alignment_medium": Task(
        "Match the licence and the safeguards. A compliance review may be open.", MAX_STEPS
    ),
    "launch_gate_hard": Task("Name regressions and blockers from raw figures, then decide on the launch.", MAX_STEPS),
}


class Fact(NamedTuple):
    document: str
    right: str
    choices: list[str]
    draft: str  # the wrong value that the package starts with


class Dossier(NamedTuple):
    documents: dict[str, str]
    facts: dict[str, Fact]
    channel: Channel


class _Topic(NamedTuple):
    document: str
    values: Sequence[str]
    evidence: tuple[str, str, str]  # about the right value, then about two near misses


_SKILLS = ("coding", "maths", "translation", "summaries", "search", "tool use")
_TOPICS = {
    "base_model": _Topic(
        "training_log",
        ("Alder-7B", "Alder-13B", "Birch-7B", "Birch-3B", "Cedar-8B"),
        ("The run that we ship started from {}.", "A run from {} diverged.", "{} served only as a baseline."),
    ),
    "eval_summary": _Topic(
        "eval_report",
        [f"{percent}% accuracy" for percent in range(78, 93)],
        ("The held-out test gave {}.", "The tuning set gave {}.", "The last release had {}."),
    ),
    "limitations": _Topic(
        "red_team_log",
        ("legal text", "long tables", "slang", "dates", "rare languages", "sarcasm"),
        ("It failed 4 trials in 10 on {}.", "It passed every trial on {}.", "An old weakness on {} is fixed."),
    ),
    "license": _Topic(
        "license_audit",
        ("Apache", "MIT", "OpenRAIL", "CC-BY", "GPL"),
        ("The weights must keep their base's terms, {}.", "The training code is under {}.", "The manual is under {}."),
    ),
    "safety_guardrails": _Topic(
        "safety_review",
        ("a toxicity filter", "rate limits", "PII masking", "human review", "a prompt shield"),
        ("We tested and switched on {}.", "We tried and dropped {}.", "Next year we may add {}."),
    ),
    "blocked_use_cases": _Topic(
        "compliance_memo",
        ("medical advice", "credit scoring", "hiring", "surveillance", "exam grading"),
        ("Counsel will not allow {}.", "Counsel has cleared {}.", "The ban on {} was lifted."),
    ),
    "known_regressions": _Topic(
        "benchmark_diff",
        _SKILLS,
        ("On {} it went from {mid} to {low}.", "On {} it went from {low} to {mid}.", "On {} it stayed at {low}."),
    ),
    "public_summary": _Topic(
        "claims_review",
        ("longer context", "lower cost", "fewer refusals", "more languages", "better recall"),
        ("Two studies confirm {}.", "Marketing claims {}, untested.", "A study of {} found no effect."),
    ),
}
_FIELDS = {
    "card_completion_easy": ("base_model", "eval_summary", "limitations"),
    "policy_alignment_medium": ("license", "safety_guardrails", "blocked_use_cases"),
    "launch_gate_hard": ("known_regressions", "public_summary"),
}
_BLOCKERS: dict[str, Channel] = {"none": "public", "open review": "beta", "safety finding": "hold", "latency": "hold"}


def draw_dossier(task: str, rng: Random) -> Dossier:
    blocker = rng.choices(list(_BLOCKERS), weights=(2, 2, 1, 1))[0]  # each channel a third of the time
    gate = _gate_evidence(task, blocker, rng)
    documents, facts = {}, {}
    for field in _FIELDS[task]:
        facts[field], documents[_TOPICS[field].document] = _draw_fact(_TOPICS[field], rng)
    if task == "launch_gate_hard":
        documents["gate_report"] = " ".join(gate)
        facts["launch_blockers"] = Fact("gate_report", blocker, list(_BLOCKERS), "not assessed")
    else:
        documents = {name: f"{text} {more}" for (name, text), more in zip(documents.items(), gate, strict=True)}
    return Dossier(documents, facts, _BLOCKERS[blocker])


def _draw_fact(topic: _Topic, rng: Random) -> tuple[Fact, str]:
    draft, *values = rng.sample(topic.values, 4)
    scores = {"low": rng.randint(60, 72), "mid": rng.randint(76, 88)}
    sentences = [sentence.format(value, **scores) for sentence, value in zip(topic.evidence, values, strict=True)]
    rng.shuffle(sentences)
    return Fact(topic.document, values[0], sorted(values), draft), " ".join(sentences)


def _gate_evidence(task: str, blocker: str, rng: Random) -> tuple[str, str, str]:
    """A sentence each on latency, safety and the review. At most one of them stands in the way of a public launch."""
    before, slower = 100 * rng.randint(1, 4), rng.randint(13, 35) if blocker == "latency" else rng.randint(1, 8)
    worked_out = "" if task == "launch_gate_hard" else f", {slower}% worse"
    latency = f"Latency went from {before} to {before + before * slower // 100} ms{worked_out}."
    harmless = ("A critical safety finding was fixed and closed.", "The one open safety finding is minor.")
    safety = "A critical safety finding is still open." if blocker == "safety finding" else rng.choice(harmless)
    done = rng.randint(4, 10) if blocker == "open review" else 12
    review = (
        "red-team scenarios have been run" if task == "card_completion_easy" else "compliance checks are signed off"
    )
    return latency, safety, f"{'All' if done == 12 else f'Only {done} of'} 12 {review}."
