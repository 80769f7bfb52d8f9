"""Renewing a policy: a labelling job on the calls that it has kept, old against new, and the next version."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Unpack

from pydantic import BaseModel

from ...analysis import Terms
from ...analysis.wording import promise
from ...backends.loading.checkpoint import read_config
from ...datasets import File, ImportOptions, ReadingKeywords, import_options, read_dataset
from ...datasets.matching import Matcher
from ...decisions import Case, wire_questions
from ...errors import InputError, ModelError
from ...lab import Lab
from ...serving import Policy
from ...serving.answering import follow
from ...serving.collected import collect, count_collected, days_to_renew, expiring_copies, list_copies
from ...serving.copies import FILES
from ...serving.local import LocalPolicy
from ...serving.retention import COPY_SUFFIX
from ...stopping import check_stop
from ...store import ERASED, Store, open_store
from ..jobs import Progress, silent
from ..labelling import SKIP, LabellingJob, Setup, finish, jobs, label_with, start
from ..labelling.forms import OptionForm, form_of
from ..labelling.log import Item
from ..labelling.loop import Function, Labeller, choose_labeller
from ..labelling.state import NONE_OF_THESE, JobLine
from ..runs.deployment import policy_of, save_policy
from ..runs.stored import load_sample
from .models import reading_for
from .renewal_rows import certified_cases, fresh_since, labelled_cases, renewal_rows

_BATCH = 200
_STARTED = "renewal"  # the key of a job's record of when it began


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


def renewal_of(opened: LocalPolicy, store: Store) -> Renewal:
    policy, traffic = opened.current, opened.traffic
    kept, fresh = count_collected(traffic, policy, fresh_since(policy))
    said = [f"It has {kept:,} calls. {fresh:,} are fresh and drawn at random, and half of those are for the proof."]
    if policy.keeping.any:
        days, left = policy.keeping.days, days_to_renew(policy.keeping)
        said.append(f"A renewal also erases each text {days:g} days after its call, so finish it within {left:g} days.")
    job = _undeployed_job(opened, store)
    if job and (why := _why_outdated(store, policy, job.id)):
        said.insert(0, f"The last renewal cannot go on, because {why}. A new one keeps its labels.")
    elif job:
        return Renewal(job_id=job.id, run_id=job.run_id or None, sentence=" ".join(said))
    return Renewal(job_id=None, run_id=None, sentence=" ".join(said))


def _undeployed_job(opened: LocalPolicy, store: Store) -> JobLine | None:
    """The policy's latest renewal, unless it has become a version."""
    deployed = {each.run_id for each in opened.traffic.policies.readable_versions(opened.name)}
    job = next((job for job in jobs(store) if job.renews == opened.name), None)
    return job if job and job.run_id not in deployed else None


def _why_outdated(store: Store, policy: Policy, job_id: str) -> str | None:
    if policy.alarm and (store.record(job_id, _STARTED, 0) or 0) < policy.alarm.raised.timestamp():
        return "it began before the alarm, so its calls may be from before the change"
    return "its calls have passed their time" if store.is_erased(job_id) else None


def start_renewal(
    opened: LocalPolicy, store: Store, new_labels: Iterable[str] = (), more: Sequence[Case] = (), encoder: str = ""
) -> str:
    """Returns the labelling job's id."""
    policy, traffic = opened.current, opened.traffic
    if not policy.questions:
        raise InputError(f"{policy.name}'s cases bring their own questions, so run and deploy it again instead.")
    last = _undeployed_job(opened, store)
    outdated = LabellingJob(opened.lab, store, last.id) if last and _why_outdated(store, policy, last.id) else None
    earlier = [*(labelled_cases(outdated) if outdated else certified_cases(opened.lab, store, policy)), *more]
    expiring, calls = expiring_copies(traffic), collect(traffic, policy)
    earlier = [case for case in earlier if case.id not in expiring and case.decision.state != ERASED]
    new_labels = [new_labels] if isinstance(new_labels, str) else list(new_labels)
    rows = renewal_rows(policy, calls, earlier, new_labels, outdated)
    setup = Setup(
        questions=wire_questions(rows.questions),
        terms=_terms(policy),
        encoder=encoder or _encoder(policy),
        renews=policy.name,
    )
    list_copies(traffic, policy, calls)  # first, so that no crash leaves a copy that is not listed
    with store.together():
        job_id = start(store, policy.name + COPY_SUFFIX, rows.proving, setup, rows.teaching)
        store.keep(job_id, _STARTED, {0: datetime.now(UTC).timestamp()})
    list_copies(traffic, policy, calls)  # and again, in case a sweep came between
    return job_id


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
    if sample.proof and (why := _why_outdated(store, policy, sample.proof.job)):
        raise InputError(f"This renewal cannot go on, because {why}. Renew {policy.name} again: that keeps its labels.")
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
