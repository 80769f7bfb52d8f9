"""Training `embed`: one pass of the encoder over the states, then a head for each question."""

from collections.abc import Iterator
from dataclasses import replace

from ....errors import InputError
from ....settings import Settings
from ...base import Unwatched
from ...training import Fold, Report, TrainedModel, Trainer, TrainingSet
from ..trained import Ints
from .checkpoint import pack
from .choice import choose_encoder
from .encoder import MOST_TOKENS, Encoder, load_encoder
from .fields import Embedding
from .fitting import Fit, fit_head

MOST_QUESTIONS = 300
_CHUNK = 512
_READING_SHARE = 0.6


class EmbedTrainer(Trainer):
    """A head cross-validates itself, so the first fold does all the work."""

    def __init__(self, data: TrainingSet, settings: Settings, encoder: str = "") -> None:
        if len(data.tasks) > MOST_QUESTIONS:
            raise InputError(f"It learns up to {MOST_QUESTIONS} questions, and the rows ask {len(data.tasks):,}.")
        self._data, self._settings = data, settings.model_copy(update={"precision": ""})  # never a rounded encoder
        self._repo = encoder or choose_encoder(data.states)
        self.title = f"embed on {self._repo.rstrip('/').rpartition('/')[2]}"
        self._result: TrainedModel | None = None

    def answer(self, fold: Fold, report: Report) -> list[Ints]:
        answers = self.finish(report).out_of_fold
        return [probs[tested].argmax(1) for probs, tested in zip(answers, fold.tested, strict=True)]

    def finish(self, report: Report) -> TrainedModel:
        self._result = self._result or self._train(report)
        return self._result

    def _train(self, report: Report) -> TrainedModel:
        data, embeddings = self._data, list[Embedding]()
        report("Loading the encoder", 0)
        encoder = load_encoder(self._repo, self._settings, Unwatched(lambda step: report(step, 0)))
        for at in range(0, len(data.states), _CHUNK):
            report("Reading the rows", _READING_SHARE * at / len(data.states))
            embeddings += encoder.embed(data.states[at : at + _CHUNK])
        fits = [self._fit(encoder, embeddings, number, report) for number in range(len(data.tasks))]
        model = pack(encoder, [fit.head for fit in fits], data.questions, data.trained_on)
        unread = sum(bool(one.flags) for one in embeddings)
        out_of_fold = [fit.out_of_fold for fit in fits]
        return replace(model, out_of_fold=out_of_fold, notes=tuple(_notes(unread, fits)), cut_short=unread)

    def _fit(self, encoder: Encoder, embeddings: list[Embedding], number: int, report: Report) -> Fit:
        task, each = self._data.tasks[number], (1 - _READING_SHARE) / len(self._data.tasks)
        return fit_head(
            encoder,
            task.question,
            [embeddings[row] for row in task.rows],
            task.targets,
            folds=self._data.folds[task.rows],
            unlabelled=() if len(task.rows) else embeddings,
            report=lambda share: report("Fitting", _READING_SHARE + each * (number + share)),
        )


def _notes(unread: int, fits: list[Fit]) -> Iterator[str]:
    if unread:
        yield (
            f"{unread:,} states are longer than {MOST_TOKENS:,} tokens, or in a script that the encoder lacks. It will "
            f"defer such states."
        )
    if blind := sum(bool(fit.head.cannot_judge) for fit in fits):
        yield f"It will defer every answer to {blind:,} of the questions, which need examples of two answers or more."
