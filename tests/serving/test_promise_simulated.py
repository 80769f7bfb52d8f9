"""How often a served policy breaks its promise, over samples of worlds whose true error is known.

A world is a few kinds of case. Serving one of each kind gives the policy's true error exactly.
PROMISE_SAMPLES sets how many samples each world gets; `-s` prints the figures.
"""

import os
import random
from typing import NamedTuple

import pytest
from scipy import stats

import decisionlab
from decisionlab.decisions import RUN_LIMITS, parse_decision
from decisionlab.serving import PolicyStore, follow
from support.scripted import question, scripted_lab, write_rows

SAMPLES = int(os.environ.get("PROMISE_SAMPLES", 15))
BOUND = 0.1  # wider than the default, so that small samples qualify and promises are made
OTHER = {"yes": "no", "no": "yes"}


class Kind(NamedTuple):
    share: float
    says: str
    confidence: float
    wrong: dict[str, float]  # by question, the chance that the answer is wrong
    copies: int = 1  # of each text in the file
    one_text: bool = False
    together: bool = False  # a case's answers are all right or all wrong
    as_object: bool = False

    def state(self, number):
        text = f"{0 if self.one_text else number} all={self.says}:{self.confidence}"
        return {"body": text} if self.as_object else text

    def questions(self):
        return {name: question(name.partition("_")[0]) for name in self.wrong}


def ladder(questions=("q",), errors=(0.01, 0.03, 0.1, 0.27, 0.4), share=1.0, **more):
    """The error among the answers acted on passes the bound by a little at the fourth threshold."""
    levels = zip((0.99, 0.95, 0.9, 0.8, 0.6), errors, strict=True)
    return [Kind(share / 10, says, at, dict.fromkeys(questions, p), **more) for at, p in levels for says in OTHER]


def skewed():
    """One row in ten is a yes. Acting on no at 0.9 misses just over the bound of them."""
    noes = [Kind(0.6, "no", 0.99, {"q": 0.001}), Kind(0.2, "no", 0.9, {"q": 0.052}), Kind(0.1, "no", 0.7, {"q": 0.1})]
    return [*noes, Kind(0.1, "yes", 0.8, {"q": 0.15})]


TWENTY = [f"q{number}" for number in range(20)]
WORLDS = {
    "plain": (250, ladder()),
    "a repeated mistake": (300, [*ladder(share=0.94), Kind(0.06, "yes", 0.91, {"q": 1}, one_text=True)]),
    "texts twice, labelled apart": (200, ladder(copies=2)),
    "a few cases of twenty questions": (
        400,
        [
            *ladder(["a"], [0.01] * 5, 0.49),
            *ladder(["b"], [0.01] * 5, 0.49),
            Kind(0.02, "yes", 0.97, dict.fromkeys(TWENTY, 0.35)),
        ],
    ),
    "answers that fail together": (
        200,
        [*ladder("abc", share=0.5, together=True), *ladder("def", share=0.5, together=True)],
    ),
    "two questions with one wording": (
        200,
        [kind._replace(wrong={"q_1": kind.wrong["q"], "q_2": 0.9}) for kind in ladder()],
    ),
    "a rare label": (600, skewed()),
    "objects, then plain text": (200, [*ladder(as_object=True), Kind(0, "yes", 0.99, {"q": 0.3})]),
    "twenty borderline questions": (100, ladder(TWENTY, [0.102] * 5)),
}
NEVER_QUALIFY = {"a few cases of twenty questions", "twenty borderline questions"}


def draw(dice, size, kinds):
    for number, kind in enumerate(dice.choices(kinds, [kind.share for kind in kinds], k=size)):
        for _ in range(kind.copies):
            shared = dice.random()
            wrong = {name: (shared if kind.together else dice.random()) < p for name, p in kind.wrong.items()}
            labels = {name: OTHER[kind.says] if wrong[name] else kind.says for name in wrong}
            yield {"state": kind.state(number), "questions": kind.questions(), "expected": labels}


def is_broken(lab, kinds):
    """Whether any claim is false: on the sample's traffic, or on a kind of state that the sample did not have."""
    policy = PolicyStore(lab.settings).get("desk")
    outcomes = follow(lab, policy, [parse_decision(kind.state(-1), kind.questions(), RUN_LIMITS) for kind in kinds])
    answers = [
        (kind, name, not ruling.why_deferred, ruling.bound and ruling.bound["scope"])
        for kind, outcome in zip(kinds, outcomes, strict=True)
        for name, ruling in outcome.rulings.items()
    ]
    claims = {}
    for kind, name, acted, scope in answers:
        share, claim = kind.share or 1, (name if scope == "question" else None, kind.share > 0)
        wrong, total = claims.get(claim, (0, 0))
        claims[claim] = wrong + acted * share * kind.wrong[name], total + acted * share
    if any(rule.protections for rule in policy.rules):
        missed = sum(kind.share * kind.wrong[name] for kind, name, acted, _ in answers if acted and kind.says == "no")
        yeses = (kind.wrong[name] if kind.says == "no" else 1 - kind.wrong[name] for kind, name, *_ in answers)
        claims["missed"] = missed, sum(kind.share * p for (kind, *_), p in zip(answers, yeses, strict=True))
    return any(wrong > BOUND * total for wrong, total in claims.values())


@pytest.mark.parametrize("world", WORLDS)
def test_a_served_policy_keeps_its_promise(world, monkeypatch):
    lab, dice, (size, kinds) = scripted_lab(monkeypatch), random.Random(world), WORLDS[world]
    promised = broken = 0
    for _ in range(SAMPLES):
        report = decisionlab.run(write_rows(draw(dice, size, kinds)), lab=lab, max_error=BOUND)
        if report["verdict"]["qualifies"]:
            decisionlab.deploy(report["run_id"], "desk", replace=True)
            promised, broken = promised + 1, broken + is_broken(lab, kinds)
    print(f"{world}: promised in {promised} of {SAMPLES}, broken in {broken}")
    assert broken <= stats.binom.ppf(0.95, SAMPLES, 0.05)  # a few samples cannot pin a rate of 5% closer
    assert world in NEVER_QUALIFY or promised >= SAMPLES / 4
