"""Training Arthur. Temperatures and floors come from networks that have not learnt one fold, and answer it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from functools import cached_property
from itertools import count
from typing import NamedTuple, TypeVar

import numpy as np

from ....decisions import Question, wire_questions
from ....errors import InputError
from ...training import FOLDS, Fold, Report, TrainedModel, Trainer, TrainingSet
from ..trained import Floats, Ints, fit_floor, fit_temperature, is_right, option_ids, question_id, softmax
from .checkpoint import Checkpoint, Config, calibration_group
from .descent import Example, TrainingBags, count_steps, fit
from .features import MAX_STATE_BYTES, bag, question_bags, read_state
from .network import TIERS, Network, familiarity

MIN_EXAMPLES = 10  # of a question; with fewer it stays untrained, and so is deferred
ENOUGH_TO_CALIBRATE = 1000  # answers; a large file needs only one fold
MIN_FOR_OWN_TEMPERATURE = 30
Key = TypeVar("Key", bound=Hashable)


class _Tested(NamedTuple):
    """Some of one task's examples, answered out of fold."""

    task: int
    examples: Ints
    logits: Floats
    targets: Floats
    familiarity: Floats

    def where(self, kept: np.ndarray) -> "_Tested":
        return _Tested(self.task, self.examples[kept], self.logits[kept], self.targets[kept], self.familiarity[kept])


class ArthurTrainer(Trainer):
    def __init__(self, data: TrainingSet, tier: str) -> None:
        self._data, self._tier, self.title = data, tier, f"Arthur {tier}"
        examples: Counter[int] = Counter()
        for task in data.tasks:
            examples[question_id(task.question)] += len(task.rows)
        self._taught = [n for n, task in enumerate(data.tasks) if examples[question_id(task.question)] >= MIN_EXAMPLES]
        if not self._taught:
            raise InputError(f"No question has {MIN_EXAMPLES} answers for Arthur to learn from. Add rows, or labels.")
        self._tested: dict[int, list[_Tested]] = {}

    @cached_property
    def _bags(self) -> TrainingBags:
        states = [bag(read_state(state).text) for state in self._data.states]
        return TrainingBags(states, [question_bags(task.question) for task in self._data.tasks])

    def answer(self, fold: Fold, report: Report) -> list[Ints]:
        report("Trying Arthur", 0)
        network = self._fit(fold.number, lambda share: report("Trying Arthur", share))
        tasks = [task for task in self._taught if len(fold.tested[task])]
        self._tested[fold.number] = [self._test(network, task, fold.tested[task]) for task in tasks] if network else []
        chosen = {one.task: one.logits.argmax(1) for one in self._tested[fold.number]}
        return [chosen.get(task, np.full(len(tested), -1)) for task, tested in enumerate(fold.tested)]

    def finish(self, report: Report) -> TrainedModel:
        data = self._data
        for number in range(FOLDS):
            if number not in self._tested and sum(len(one.examples) for one in self._answers()) < ENOUGH_TO_CALIBRATE:
                self.answer(data.fold(number), self._calibrating(number, report))
        network = self._fit(None, lambda share: report("Training Arthur", 0.7 + 0.3 * share))
        if not (network and any(one.targets.any() for one in self._answers())):
            raise InputError("The rows all have the same text, so there is nothing to learn. Check the text column.")
        questions = [data.tasks[task].question for task in self._taught]
        taught = frozenset(value for one in questions for value in (question_id(one), *option_ids(one)))
        checkpoint = Checkpoint(self._config(taught), network, taught, data.trained_on)
        too_rare = sum(len(task.rows) for task in data.tasks) - sum(len(data.tasks[n].rows) for n in self._taught)
        cut_short = sum(state.read < state.size for state in map(read_state, data.states))
        return TrainedModel(
            checkpoint.config.model_dump(),
            checkpoint.weights(),
            network.table.size,
            self._out_of_fold(checkpoint.config),
            tuple(_notes(too_rare, cut_short)),
            too_rare,
            cut_short,
        )

    @staticmethod
    def _calibrating(fold: int, report: Report) -> Report:
        return lambda _, share: report("Calibrating Arthur", 0.7 * (fold + share) / FOLDS)

    def _fit(self, left_out: int | None, report: Callable[[float], None]) -> Network | None:
        """A row that is out of scope teaches it to favour no option."""
        examples = [
            Example(row, number, target if target.any() else target + np.float32(1 / len(target)))
            for number in self._taught
            for row, target in zip(self._data.tasks[number].rows, self._data.tasks[number].targets, strict=True)
            if self._data.folds[row] != left_out
        ]
        if not examples:
            return None
        steps, total = count(1), count_steps(len(examples))
        return fit(self._bags, examples, TIERS[self._tier], self._data.seed, lambda: report(next(steps) / total))

    def _test(self, network: Network, number: int, examples: Ints) -> _Tested:
        task, encoded = self._data.tasks[number], network.encode(self._bags.questions[number])
        vectors, known = zip(*(network.read(self._bags.states[row]) for row in task.rows[examples]), strict=True)
        logits = np.array(list(map(encoded.logits, vectors)))
        return _Tested(number, examples, logits, task.targets[examples], familiarity(logits, np.array(known)))

    def _answers(self) -> list[_Tested]:
        return [one for fold in self._tested.values() for one in fold]

    def _grouped(self, key: Callable[[Question], Key], in_scope: bool = True) -> dict[Key, list[_Tested]]:
        groups = defaultdict(list)
        for one in self._answers():
            groups[key(self._data.tasks[one.task].question)].append(one.where(one.targets.any(1) == in_scope))
        return groups

    def _config(self, taught: frozenset[int]) -> Config:
        groups = {
            name: (np.concatenate([one.logits for one in group]), np.concatenate([one.targets for one in group]))
            for name, group in self._grouped(calibration_group).items()
        }
        own = {name: fit_temperature([one]) for name, one in groups.items() if len(one[0]) >= MIN_FOR_OWN_TEMPERATURE}
        strangers = self._grouped(question_id, in_scope=False)
        floors = {
            str(asked): fit_floor(
                _familiarity([one.where(is_right(one.logits, one.targets)) for one in group]),
                _familiarity(strangers[asked]),
            )
            for asked, group in self._grouped(question_id).items()
        }
        return Config(
            tier=self._tier,
            temperature=fit_temperature(list(groups.values())),
            temperatures=own,
            floors={asked: floor for asked, floor in floors.items() if floor is not None},
            questions=wire_questions({n: one for n, one in self._data.questions.items() if question_id(one) in taught}),
        )

    def _out_of_fold(self, config: Config) -> list[Floats]:
        probs = [np.full_like(task.targets, np.nan) for task in self._data.tasks]
        for one in self._answers():
            temperature = config.temperature_for(self._data.tasks[one.task].question)
            probs[one.task][one.examples] = softmax(one.logits / temperature)
        return probs


def _familiarity(answers: list[_Tested]) -> Floats:
    return np.concatenate([one.familiarity for one in answers])


def _notes(too_rare: int, cut_short: int) -> Iterator[str]:
    if too_rare:
        yield f"{too_rare:,} answers were left out, because their questions have fewer than {MIN_EXAMPLES}."
    if cut_short:
        yield f"{cut_short:,} states are over {MAX_STATE_BYTES:,} bytes. It learnt their start, and will defer those."
