"""Changes to a decision that should not change its answer, and how often they do."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...analysis import share_interval
from ...datasets import sample
from ...decisions import Decision, Json, Option, Question, Result, parse_decision, to_json
from ...errors import InputError, ModelError
from ...lab import Lab, Models
from ...store import Store
from ..batches import ask_all
from ..jobs import Progress, silent
from ..model_set import local_models, plan_calls
from .compare import changed_models
from .report import PROBES, Probe, ProbeCount, Probed
from .stored import About, comparison

USUAL_SAMPLE = 50
ROUNDS = 4  # a decision is asked at most this many ways
MAX_EXAMPLES = 20
IRRELEVANT = "The window by the stairs faces north."


def _reordered(decision: Decision) -> Decision:
    """Only a choice: the order of a score's levels is their meaning."""
    choices = {name: one for name, one in decision.questions.items() if one.type == "choice"}
    return Decision(decision.state, {name: replace(one, options=one.options[::-1]) for name, one in choices.items()})


def _as_choice(decision: Decision) -> Decision:
    nouls = {name: one for name, one in decision.questions.items() if one.type == "noul"}
    return Decision(decision.state, {name: _choice_for(one) for name, one in nouls.items()})


def _choice_for(noul: Question) -> Question:
    words = noul.labels or {"true": "yes", "false": "no"}
    return Question("choice", noul.instructions, tuple(Option(words[key], text) for key, text in noul.options))


def _distracted(decision: Decision) -> Decision:
    state = decision.state
    if isinstance(state, dict):
        name = next(name for name in (f"aside{'_' * n}" for n in range(len(state) + 1)) if name not in state)
        return replace(decision, state={**state, name: IRRELEVANT})
    return replace(decision, state=f"{state} {IRRELEVANT}" if isinstance(state, str) else [*state, IRRELEVANT])


_PROBES: dict[str, tuple[str, Callable[[Decision], Decision]]] = {
    "reordered": ("Options in reverse order", _reordered),
    "as_choice": ("Yes/no asked as a choice", _as_choice),
    "distracted": ("An irrelevant sentence added", _distracted),
}


class _Variant(NamedTuple):
    probe: str
    original: int  # both are places in the list of decisions
    changed: int


class _Probing:
    """The decisions to ask, each original followed by its variants, and the tally of their results."""

    def __init__(self, originals: Sequence[Decision]) -> None:
        self.decisions: list[Decision] = []
        self._variants: list[_Variant] = []
        for original in originals:
            place = len(self.decisions)
            self.decisions.append(original)
            for probe, (_, change) in _PROBES.items():
                if (variant := change(original)).questions:
                    self._variants.append(_Variant(probe, place, len(self.decisions)))
                    self.decisions.append(variant)

    def tally(self, results: Mapping[str, Sequence[Result]]) -> list[Probe]:
        by_probe = {probe: [one for one in self._variants if one.probe == probe] for probe in _PROBES}
        return [
            Probe(id=probe, label=_PROBES[probe][0], models={k: self._count(variants, results[k]) for k in results})
            for probe, variants in by_probe.items()
            if variants
        ]

    def _count(self, variants: Sequence[_Variant], results: Sequence[Result]) -> ProbeCount:
        pairs = [pair for variant in variants for pair in self._pairs(variant, results)]
        changes = [pair for pair in pairs if pair["from"] != pair["to"]]
        asked = sum(len(self.decisions[variant.changed].questions) for variant in variants)
        both = (results[place] for variant in variants for place in (variant.original, variant.changed))
        return ProbeCount(
            compared=len(pairs),
            changed=len(changes),
            rate=len(changes) / len(pairs) if pairs else None,
            interval=share_interval(len(changes), len(pairs)) if pairs else None,
            failed=asked - len(pairs),
            error=next((result["error"] for result in both if "error" in result), None),
            examples=changes[:MAX_EXAMPLES],
        )

    def _pairs(self, variant: _Variant, results: Sequence[Result]) -> Iterator[dict[str, str]]:
        """Each question's answer before and after, both as keys of the original's options."""
        before, after = (results[place].get("answers") for place in (variant.original, variant.changed))
        if not (before and after):
            return
        for name, asked in self.decisions[variant.changed].questions.items():
            original, choice = self.decisions[variant.original].questions[name], after[name]["choice"]
            if asked.type != original.type:
                choice = original.keys[asked.keys.index(choice)]
            yield {"question": name, "from": before[name]["choice"], "to": choice}


def probe(state: Json, questions: Json, models: Models = None, *, lab: Lab | None = None) -> dict[str, Json]:
    """Whether each model's answers to one decision survive the probes."""
    lab = lab or Lab()
    decision = parse_decision(to_json(state, "The state"), to_json(questions, "`questions`"), lab.limits)
    return probe_decision(lab, lab.require(models), decision).model_dump(mode="json")


def probe_decision(lab: Lab, keys: Sequence[str], decision: Decision) -> Probed:
    probing = _Probing([decision])
    results = {key: [Result() for _ in probing.decisions] for key in keys}
    lab.answer_each(keys, probing.decisions, lambda key, place, result: results[key].__setitem__(place, result))
    return Probed(cases=1, probes=probing.tally(results))


def probe_run(
    lab: Lab,
    store: Store,
    run_id: str,
    limit: int = USUAL_SAMPLE,
    progress: Progress = silent,
    announce: Callable[[str], None] | None = None,
) -> Probed:
    """Probe a seeded sample of a run's cases, and keep the outcome with the run."""
    stored = comparison(store, run_id)
    if stored.status != "done":
        raise InputError(f"Run {run_id} has not finished. Let it finish, then probe it.")
    if store.is_erased(run_id):
        raise InputError(f"The calls of run {run_id} have passed their time and been erased, so it cannot be probed.")
    model_set = local_models(lab, lab.require(list(stored.models)))
    if changed := changed_models(model_set, stored):
        raise ModelError(f"{changed[0]} has changed since this run.", "Start a new run, and probe that.")
    cases = sample(list(store.cases(run_id)), limit, About.of(stored).terms.seed)
    probing = _Probing([case.decision for case in cases])
    if sentence := plan_calls(model_set, dict.fromkeys(stored.models, probing.decisions)).sentence:
        (announce or progress)(sentence)
    outcome = Probed(cases=len(cases), probes=probing.tally(ask_all(model_set, probing.decisions, progress)))
    store.keep(run_id, PROBES, {0: outcome.model_dump(mode="json")})
    return outcome
