"""Renewing a policy: a labelling job on the calls that it has kept, old against new, and the next version.

Only calls that were drawn at random may prove. Deferred calls, feedback and earlier rows are biased, and only teach.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Unpack

from pydantic import BaseModel

from ...analysis import Terms
from ...analysis.certify import fewest_answers
from ...analysis.wording import promise
from ...backends.loading.checkpoint import read_config
from ...datasets import File, ImportOptions, ReadingKeywords, import_options, read_dataset
from ...datasets.matching import Matcher
from ...decisions import RUN_LIMITS, Case, Decision, Json, Question, parse_questions, wire_questions
from ...errors import InputError, ModelError, NotFound
from ...lab import Lab
from ...serving import Policy
from ...serving.answering import follow
from ...serving.audits import Audits, Collected, Labels
from ...serving.copies import FILES
from ...serving.local import LocalPolicy
from ...stopping import check_stop
from ...store import Store, open_store
from ..jobs import Progress, silent
from ..labelling import SKIP, LabellingJob, Setup, finish, jobs, label_with, start
from ..labelling.forms import OptionForm, form_of
from ..labelling.log import Item
from ..labelling.loop import Function, Labeller, choose_labeller
from ..labelling.state import NONE_OF_THESE
from ..runs.deployment import policy_of, save_policy
from ..runs.stored import About, load_sample
from .models import reading_for

_SEEN_FOR_AN_OPTION = 2  # a word that one audit alone has may be a slip
_BATCH = 200


class Renewal(BaseModel):
    job_id: str | None  # of one that is under way
    run_id: str | None  # once that has ended in a proof
    sentence: str  # what a new one would start from


class Side(BaseModel):
    name: str
    coverage: float  # of all the rows
    checked: int  # acted on, and labelled
    wrong: int
    error: float | None


class OldAgainstNew(BaseModel):
    run_id: str
    rows: int
    old: Side
    new: Side
    sentence: str
    deployed: int | None = None  # the version that it became


def renew(
    policy: str,
    labeller: Function | str,
    *,
    budget: int | None = None,
    new_labels: Iterable[str] = (),
    teach: File | None = None,
    encoder: str = "",
    deploy: bool = True,
    lab: Lab | None = None,
    progress: Progress = silent,
    **reading: Unpack[ReadingKeywords],
) -> OldAgainstNew:
    """`labeller` is as for `label`, and may name new labels. `teach` is a file of more labelled rows."""
    lab = lab or Lab()
    opened, chosen = LocalPolicy(policy, lab), choose_labeller(lab, labeller, budget, None)
    with open_store(lab.settings) as store:
        job_id = renewal_of(opened, store).job_id
        if new_labels or teach or encoder or not job_id:
            more = read_dataset(teach, teaching_options(opened, import_options(**reading))).cases if teach else []
            job_id = start_renewal(opened, store, new_labels, more, encoder)
        label_with(job := LabellingJob(lab, store, job_id), _adding_options(chosen), budget, None, progress)
        return conclude(lab, store, opened.current, finish(job), deploy, progress)


def _adding_options(labeller: Labeller) -> Labeller:
    """A word that a choice lacks becomes an option while teaching. In a proof, it says that no option fits."""

    def answer(job: LabellingJob, item: Item) -> object:
        word, question = labeller.answer(job, item), job.state.parsed[item.question]
        if question.type != "choice" or not isinstance(word, str) or word in (SKIP, NONE_OF_THESE):
            return word
        if (key := Matcher(question).find(word)) is not None or job.state.open_round:
            return key
        forms = {name: form_of(name, each, {}) for name, each in job.state.parsed.items()}
        forms[item.question].options.append(OptionForm(label=word))
        job.set_questions(list(forms.values()))
        return word

    return replace(labeller, answer=answer)


def teaching_options(policy: LocalPolicy, options: ImportOptions) -> ImportOptions:
    return reading_for(policy.current, options)


def renewal_of(policy: LocalPolicy, store: Store) -> Renewal:
    deployed = {each.run_id for each in policy.health().versions}
    job = next((job for job in jobs(store) if job.renews == policy.name), None)
    job = job if job and job.run_id not in deployed - {""} else None
    kept, fresh = Audits(policy.traffic).count_collected(policy.name, _fresh_since(policy.current))
    found = f"It has kept {kept:,} calls. {fresh:,} are fresh and drawn at random, and half of those are for the proof."
    sentence = f"{found} A renewal copies them into its labelling job, where they stay until you delete that."
    return Renewal(job_id=job.id if job else None, run_id=(job.run_id or None) if job else None, sentence=sentence)


def _fresh_since(policy: Policy) -> float:
    """After an alarm, the traffic from before the change that it points to would flatter the proof."""
    return (policy.alarm.since if policy.alarm else policy.created).timestamp()


def start_renewal(
    opened: LocalPolicy, store: Store, new_labels: Iterable[str] = (), more: Sequence[Case] = (), encoder: str = ""
) -> str:
    """Returns the labelling job's id."""
    policy = opened.current
    if not policy.questions:
        raise InputError(f"{policy.name}'s cases bring their own questions, so run and deploy it again instead.")
    collected, since = Audits(opened.traffic).collected(policy.name), _fresh_since(policy)
    # An id is random, and says nothing of its call or of whether someone chose to label it.
    proving = {one.id for one in collected if one.drawn and one.time >= since and int(one.id[-1], 16) % 2}
    if len(proving) < (fewest := fewest_answers(policy.bound.max_error, 1 - policy.bound.level)):
        found = f"{policy.name} has kept {len(proving):,} fresh calls for a proof, which takes at least {fewest}."
        raise InputError(f"{found} Let it answer more, apply it to a file of recent calls, or audit a larger share.")
    questions = _questions(policy, collected, [new_labels] if isinstance(new_labels, str) else list(new_labels))
    relabel = _Relabeller(policy, questions)
    cases = [relabel(one.id, one.state, one.audit) for one in collected if one.id in proving]
    others = [relabel(one.id, one.state, one.audit or one.feedback) for one in collected if one.id not in proving]
    kept = {one.id for one in collected if one.audit or one.id in proving}
    earlier = (case for case in [*_earlier_cases(opened.lab, store, policy), *more] if case.id not in kept)
    taught = (relabel(case.id, case.decision.state, _words(case)) for case in earlier)
    others += (case for case in taught if case.references or case.out_of_scope)
    setup = Setup(
        questions=wire_questions(questions),
        terms=_terms(policy),
        encoder=encoder or _encoder(policy),
        renews=policy.name,
    )
    return start(store, f"{policy.name} calls", cases, setup, others)


def _questions(policy: Policy, collected: Sequence[Collected], new_labels: Sequence[str]) -> dict[str, Question]:
    """With options for the labels that audits have added, and for those given as LABEL or QUESTION:LABEL."""
    choices = [name for name, question in policy.questions.items() if question.type == "choice"]
    seen = Counter((name, word) for one in collected for name, word in one.audit.items() if word and name in choices)
    wanted = [pair for pair, count in seen.most_common() if count >= _SEEN_FOR_AN_OPTION]
    for text in filter(None, map(str.strip, new_labels)):
        name, _, word = text.partition(":")
        if name not in choices and len(choices) != 1:
            raise InputError("A new label needs a question of choice. Write it as QUESTION:LABEL.", ("new_labels",))
        wanted.append((name, word.strip()) if name in choices and word else (choices[0], text))
    questions = dict(policy.questions)
    for name, word in wanted:
        if Matcher(questions[name]).find(word) is None:
            wire = questions[name].wire()
            questions |= parse_questions({name: wire | {"criteria": wire["criteria"] | {word: None}}}, RUN_LIMITS)
    return questions


class _Relabeller:
    """From labels in the user's words to a case with the new questions."""

    def __init__(self, policy: Policy, questions: Mapping[str, Question]) -> None:
        self._questions = questions
        self._matchers = {name: Matcher(question) for name, question in questions.items()}
        self._grown = {name for name, question in questions.items() if question != policy.questions[name]}

    def __call__(self, case_id: str, state: Json, labels: Labels) -> Case:
        keys = {name: self._matchers[name].find(word or "") for name, word in labels.items() if name in self._matchers}
        # A row that no option fitted may fit a new one, so it is asked about again.
        outside = {name: NONE_OF_THESE for name, key in keys.items() if key is None and name not in self._grown}
        references = {name: key for name, key in keys.items() if key is not None}
        return Case(case_id, Decision(state, self._questions), references, out_of_scope=outside)


def _words(case: Case) -> Labels:
    return {name: word for name in case.decision.questions if (word := case.label(name)) is not None}


def _earlier_cases(lab: Lab, store: Store, policy: Policy) -> Iterator[Case]:
    """The rows that certified it, or all those of the labelling job that it came from."""
    with suppress(NotFound):  # the run was deleted, or is another lab's
        proof = About.of(store.get(policy.run_id)).proof
        with suppress(NotFound):
            if proof:
                yield from _labelled(LabellingJob(lab, store, proof.job))
                return
        yield from store.cases(policy.run_id)


def _labelled(job: LabellingJob) -> Iterator[Case]:
    for (row, name), given in job.log.labels.items():
        if not given.is_skip and name in job.state.parsed:
            case = job.pool.cases[row]
            labels = {"out_of_scope" if given.out_of_scope else "references": {name: given.value}}
            yield Case(case.id, Decision(case.decision.state, job.state.parsed), **labels)  # type: ignore[arg-type]


def _terms(policy: Policy) -> Terms:
    protect = []
    for rule in policy.rules:
        for each in (each for each in rule.protections if not each.default and rule.scope == "question"):
            names = [f"{rule.questions[0].name}:{rule.questions[0].parsed.label(key)}" for key in each.keys]
            protect += [f"{name}={each.max_missed}" for name in names + [NONE_OF_THESE] * each.out_of_scope]
    return Terms(policy.bound.max_error, policy.bound.level, policy.measure, protect=tuple(protect))


def _encoder(policy: Policy) -> str:
    """That of its own model, where that has one."""
    for pin in policy.copies.values():
        with suppress(ModelError, KeyError):
            return str(read_config(pin.folder / FILES[0])["encoder"]["repo"]) if pin.folder else ""
    return ""


def conclude(
    lab: Lab, store: Store, policy: Policy, run_id: str, deploy: bool, progress: Progress = silent
) -> OldAgainstNew:
    """Old against new on the rows of the proof. Refused if the proof has certified nothing."""
    new, sample = policy_of(store, run_id, policy.name, False, None), load_sample(store, run_id)
    actions, cases = new.actions(sample.items, sample.answers), list(store.cases(run_id))
    labelled = sample.items.labelled
    renewed = _side("The new one", list(zip(actions.acted, labelled, actions.wrong, strict=True)))
    found = OldAgainstNew(
        run_id=run_id,
        rows=len(cases),
        old=_side(f"Version {policy.version}", list(_old_answers(lab, policy, cases, progress))),
        new=renewed,
        sentence=f"The new one {promise(renewed.coverage, sample.terms)}.",
    )
    if deploy:
        found.deployed = save_policy(lab.settings, new, replace=True).version
    return found


def _old_answers(lab: Lab, policy: Policy, cases: Sequence[Case], progress: Progress) -> Iterator[tuple[bool, ...]]:
    """As it would answer without its alarm."""
    unstopped = policy.model_copy(update={"alarm": None})
    for first in range(0, len(cases), _BATCH):
        progress(f"Asking version {policy.version}", first, len(cases))
        check_stop()
        batch = cases[first : first + _BATCH]
        decisions = [replace(case.decision, questions=policy.questions) for case in batch]
        for case, outcome in zip(batch, follow(lab, unstopped, decisions), strict=True):
            for name in case.decision.questions:
                ruling = None if isinstance(outcome, ModelError) else outcome.rulings.get(name)
                word, acted = case.label(name), bool(ruling and not ruling.why_deferred)
                yield acted, word is not None, bool(ruling and word != ruling.question.label(ruling.answer["choice"]))


def _side(name: str, answers: Sequence[tuple[bool, ...]]) -> Side:
    """Each answer as: acted on, labelled, wrong."""
    checked = [bool(wrong) for acted, labelled, wrong in answers if acted and labelled]
    return Side(
        name=name,
        coverage=sum(bool(acted) for acted, _, _ in answers) / len(answers),
        checked=len(checked),
        wrong=sum(checked),
        error=sum(checked) / len(checked) if checked else None,
    )
