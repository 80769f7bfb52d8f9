"""The rows and questions of a renewal's labelling job.

Only calls that were drawn at random may prove. Deferred calls, feedback and earlier rows are biased, and only teach.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from ...analysis.certify import fewest_answers
from ...datasets.matching import Matcher
from ...decisions import RUN_LIMITS, Case, Decision, Json, Question, parse_questions
from ...errors import InputError, NotFound
from ...lab import Lab
from ...serving import Policy
from ...serving.collected import Collected
from ...serving.labels import Labels
from ...store import FROM_FILE, Store
from ..labelling import LabellingJob
from ..labelling.log import Given
from ..labelling.state import MODEL_SOURCE, NONE_OF_THESE
from ..runs.stored import About

_SEEN_FOR_AN_OPTION = 2  # a word that one audit alone has may be a slip


class RenewalRows(NamedTuple):
    questions: dict[str, Question]
    proving: list[Case]
    teaching: list[Case]


def fresh_since(policy: Policy) -> float:
    """After an alarm, the traffic from before the change that it points to would flatter the proof."""
    return (policy.alarm.since if policy.alarm else policy.created).timestamp()


def renewal_rows(
    policy: Policy,
    calls: Sequence[Collected],
    earlier: Iterable[Case],
    new_labels: Sequence[str],
    outdated: LabellingJob | None,
) -> RenewalRows:
    """`outdated` is a renewal that this one takes over from, with its options and what people labelled in it."""
    since = fresh_since(policy)
    # An id is random, and says nothing of its call or of whether someone chose to label it.
    drawn = {one.case_id for one in calls if one.drawn and one.time >= since and int(one.case_id[-1], 16) % 2}
    if len(drawn) < (fewest := fewest_answers(policy.bound.max_error, 1 - policy.bound.level)):
        found = f"{policy.name} has kept {len(drawn):,} fresh calls for a proof, which takes at least {fewest}."
        raise InputError(f"{found} Let it answer more, apply it to a file of recent calls, or audit a larger share.")
    questions = _questions(policy, calls, new_labels, outdated.state.parsed if outdated else {})
    relabel, by_hand = _Relabeller(policy, questions), _given_by_people(outdated) if outdated else {}
    rows, labelled = RenewalRows(questions, [], []), set(drawn)
    for one in calls:
        labels = one.audit | by_hand.get(one.case_id, {})
        if one.case_id in drawn:
            rows.proving.append(relabel(one.case_id, one.state, labels))
        else:
            rows.teaching.append(relabel(one.case_id, one.state, labels or one.feedback))
            labelled.update([one.case_id] if labels else [])
    taught = (relabel(case.id, case.decision.state, _words(case)) for case in earlier if case.id not in labelled)
    rows.teaching.extend(case for case in taught if case.references or case.out_of_scope)
    return rows


def _questions(
    policy: Policy, calls: Sequence[Collected], new_labels: Sequence[str], outdated: Mapping[str, Question]
) -> dict[str, Question]:
    """With options for the labels that audits have added, and for those given as LABEL or QUESTION:LABEL."""
    choices = [name for name, question in policy.questions.items() if question.type == "choice"]
    seen = Counter((name, word) for one in calls for name, word in one.audit.items() if word and name in choices)
    wanted = [pair for pair, count in seen.most_common() if count >= _SEEN_FOR_AN_OPTION]
    wanted += ((name, one.label(key)) for name, one in outdated.items() if name in choices for key in one.keys)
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


def certified_cases(lab: Lab, store: Store, policy: Policy) -> Iterator[Case]:
    """The rows of its run, or all those of the labelling job that the run came from."""
    with suppress(NotFound):  # the run was deleted, or is another lab's
        proof = About.of(store.get(policy.run_id)).proof
        with suppress(NotFound):
            if proof:
                yield from labelled_cases(LabellingJob(lab, store, proof.job))
                return
        yield from store.cases(policy.run_id)


def labelled_cases(job: LabellingJob) -> Iterator[Case]:
    return (case for case, _ in _each_label(job))


def _given_by_people(job: LabellingJob) -> dict[str, Labels]:
    """By case id. These may prove, which a model's labels may not without saying so."""
    found: dict[str, Labels] = defaultdict(dict)
    for case, given in _each_label(job):
        if given.source != FROM_FILE and not given.source.startswith(MODEL_SOURCE):
            found[case.id] |= _words(case)
    return found


def _each_label(job: LabellingJob) -> Iterator[tuple[Case, Given]]:
    for (row, name), given in job.log.labels.items():
        if not given.is_skip and name in job.state.parsed:
            case, label = job.pool.cases[row], {name: given.value}
            inside, outside = ({}, label) if given.out_of_scope else (label, {})
            yield Case(case.id, Decision(case.decision.state, job.state.parsed), inside, out_of_scope=outside), given
