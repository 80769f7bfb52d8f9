"""A run's report in the terminal: the verdict first, then the figures."""

from collections.abc import Callable, Sequence
from datetime import datetime

from ..analysis.findings import RepeatedText
from ..analysis.reports import LabelTable, Pair, Slice
from ..analysis.verdicts import Verdict
from ..decisions.formatting import number, percent
from ..store import Store
from ..studies.runs.differences import ChangedAnswer, RunDifference
from ..studies.runs.report import (
    Gate,
    GatedReport,
    ModelReport,
    Probed,
    Report,
    RunSummary,
    comparison_report,
    report,
    summary,
)
from ..studies.runs.stored import COMPARE
from .common import print_json, print_table, say

MAX_ROWS = 15
FEWEST_LABELS = 5  # a smaller slice is only noise
SHOWN_CHARS = 100


def show_run(store: Store, run_id: str, max_error: float | None, as_json: bool) -> None:
    run = store.get(run_id)
    if as_json:
        print_json(report(store, run_id, max_error))
        return
    if run.status != "done":
        say(_unfinished(summary(store, run)), "bold yellow")
    if run.kind == COMPARE:
        show_comparison(comparison_report(store, run_id, max_error))
    elif run.status == "done":
        from ..studies.play import stored_result
        from .play import show_play

        show_play(stored_result(store, run_id))


def history_row(run: RunSummary) -> Sequence[str]:
    started = datetime.fromisoformat(run.created).astimezone().strftime("%Y-%m-%d %H:%M")
    return run.run_id, started, run.title, run.status, run.headline or _how_far(run)


def show_probes(probed: Probed) -> None:
    rows = [
        (probe.label, key, f"{model.changed:,} of {model.compared:,}", _with_interval(model.rate, model.interval))
        for probe in probed.probes
        for key, model in probe.models.items()
    ]
    print_table(("Probe", "Model", "Changed", "Share (95% interval)"), rows, f"Probes, on {probed.cases:,} cases")


def _how_far(run: RunSummary) -> str:
    return f"{run.progress.done:,} of {run.progress.total:,} cases" if run.progress else ""


def _unfinished(report: RunSummary) -> str:
    if report.status == "running":
        return f"Still running. {_how_far(report)}"
    return f"Stopped, so there is no verdict yet. To carry on: decisionlab runs resume {report.run_id}"


def show_difference(found: RunDifference) -> None:
    say(found.sentence, "bold")
    rows = [(side.run_id, side.title, side.model, _percent(side.accuracy)) for side in (found.a, found.b)]
    print_table(("Run", "Of", "Model", "Accuracy"), rows)
    say(f"Fixed: {found.fixed:,}. Broken: {found.broken:,}.")
    if found.relabelled:
        say(f"{found.relabelled:,} labels differ between the runs. Both are judged by the second run's.")
    for title, answers in ("Broken", found.broken_answers), ("Fixed", found.fixed_answers):
        if answers:
            print_table(("Text", "Label", "Before", "After"), map(_change, answers[:MAX_ROWS]), f"\n{title}")


def _change(answer: ChangedAnswer) -> Sequence[object]:
    return _one_line(answer.text), answer.reference, answer.before, answer.after


def _one_line(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= SHOWN_CHARS else f"{line[:SHOWN_CHARS]}…"


def show_comparison(report: Report) -> None:
    if isinstance(report, GatedReport):
        _show_gate(report.gate)
    elif report.verdict:
        _show_verdict(report.verdict)
    say(f"\n{report.title}: {report.cases:,} cases, {report.labelled:,} labelled answers.")
    for note in report.data.notes:
        say(note, "dim")
    _show_models(report)
    _show_agentic_use(report.models)
    for variant in report.variants:
        say(variant.sentence)
    for pair in report.pairs[:MAX_ROWS]:
        say(_pair(pair))
    for kind, slices in ("question", report.questions), ("tag", report.tags):
        _show_slices(kind, slices, list(report.models))
    _show_labels(report)
    if report.probes:
        show_probes(report.probes)
    _show_next_commands(report)


def _show_next_commands(report: Report) -> None:
    qualifies = bool(report.verdict and report.verdict.qualifies)
    commands = {
        "runs resume": bool(report.verdict and report.verdict.incomplete) and "ask what failed again",
        "runs export": "a page with the charts",
        "cascade": qualifies and len(report.models) > 1 and "a chain of models that may handle more",
        "deploy": qualifies and "serve this verdict",
    }
    say("")
    for command, purpose in commands.items():
        if purpose:
            say(f"decisionlab {command} {report.run_id}".ljust(37) + f"# {purpose}", "dim")


def _show_verdict(verdict: Verdict) -> None:
    say(verdict.headline, "bold green" if verdict.qualifies and not verdict.incomplete else "bold yellow")
    if verdict.qualifies and len(parts := verdict.parts) > 1:
        rows = [(one.question or "The others", one.model, one.threshold, _percent(one.coverage)) for one in parts]
        print_table(("Question", "Use", "At", "Handles"), rows)
    if verdict.next_step:
        say(verdict.next_step)
    for warning in verdict.warnings:
        say(warning, "yellow")
    _show_texts("Repeated texts that decide it", [text for part in verdict.parts for text in part.deciding_texts])
    _show_texts("Texts with conflicting labels", [text for part in verdict.parts for text in part.conflicting_texts])
    if verdict.qualifies:
        say(verdict.caveat, "dim")


def _show_texts(title: str, texts: Sequence[RepeatedText]) -> None:
    rows = [
        (_one_line(one.text), one.rows, ", ".join(f"{label} ({count:,})" for label, count in one.labels.items()))
        for one in texts[:MAX_ROWS]
    ]
    if rows:
        print_table(("Text", "Rows", "Labelled"), rows, f"\n{title}")


def _show_labels(report: Report) -> None:
    """For the verdict's model, or else the most accurate, the labels that it gets wrong most."""
    best = max(report.models, key=lambda key: report.models[key].accuracy or 0)
    chosen = {part.question: part.model for part in report.verdict.parts} if report.verdict else {}
    tables = [table for table in report.by_label if sum(row.rows for row in table.labels) >= FEWEST_LABELS]
    for table in tables[:3]:
        _show_label_table(table, chosen.get(table.question, chosen.get(None)) or best)


def _show_label_table(table: LabelTable, key: str) -> None:
    labels = [(row, row.models[key]) for row in table.labels if row.rows]
    worst = sorted(labels, key=lambda pair: (-pair[1].missed / pair[0].rows, pair[1].right / pair[0].rows))[:MAX_ROWS]
    rows = [
        (row.label, row.rows, _percent(one.right / row.rows) if row.key else None, one.acted, one.missed)
        for row, one in worst
    ]
    part = f", the {len(rows)} worst of {len(labels):,}" if len(rows) < len(labels) else ""
    print_table(("Label", "Rows", "Right", "Acted on", "Wrongly"), rows, f"\n{key} by {table.question}{part}")


def _show_gate(gate: Gate) -> None:
    at = "" if gate.threshold is None else f"at {gate.threshold:g} "
    for key, model in gate.models.items():
        word, colour = ("passes", "green") if model.passed else ("FAILS", "red")
        acts = f"acts on {_percent(model.coverage)}, with {model.errors:,} wrong of {model.acted:,}"
        say(f"{key} {word} the gate: {at}it {acts}.", f"bold {colour}")
        for reason in model.reasons:
            say(f"  {reason}")


def _show_models(report: Report) -> None:
    models = report.models
    columns: dict[str, Callable[[ModelReport], object]] = {
        "Accuracy": lambda model: _with_interval(model.accuracy, model.interval),
        "ECE": lambda model: _decimal(model.ece),
        "Brier": lambda model: _decimal(model.brier),
        "AURC": lambda model: _decimal(model.aurc),
        "MAE": lambda model: _decimal(model.mae),
        "Failed": lambda model: model.failed or None,
        "Cut short": lambda model: model.truncated or None,
        "Alone": lambda model: model.ms_alone and f"{_rounded(model.ms_alone)} ms{'*' * model.remote}",
        "In batches": lambda model: model.per_second and f"{_rounded(model.per_second)}/s",
    }
    filled = {name: cell for name, cell in columns.items() if any(cell(one) is not None for one in models.values())}
    print_table(("Model", *filled), [(key, *(cell(one) for cell in filled.values())) for key, one in models.items()])
    if report.baseline is not None:
        say(f"Always guessing the commonest label scores {_percent(report.baseline)}. Intervals are 95%.")
    if any(model.remote for model in models.values()):
        say("* includes the network", "dim")
    for key, model in models.items():
        if usage := model.usage:
            tokens = f"{usage.input_tokens:,} tokens in and {usage.output_tokens:,} out"
            say(f"{key} took {usage.calls:,} calls, with {tokens}.")
        if model.contended:
            say(f"{key} was timed while served calls ran, so it may be quicker than shown.", "dim")
        if model.first_error:
            say(f"{key} failed on {model.failed:,} answers, which count as deferred: {model.first_error}", "red")


def _show_agentic_use(models: dict[str, ModelReport]) -> None:
    scores = {key: model.agentic_use for key, model in models.items() if model.agentic_use}
    if scores:
        columns = "Right when it acts", "Flags mistakes", "Accuracy", "Handles", "Speed"
        rows = [
            (key, f"{score.score:.1f}", *(f"{part.points:.1f}" for part in score.parts.values()))
            for key, score in sorted(scores.items(), key=lambda entry: -entry[1].score)
        ]
        threshold = next(iter(scores.values())).threshold
        print_table(("Model", "Score", *columns), rows, f"\nAgentic Use Score, at a threshold of {threshold:g}")


def _pair(pair: Pair) -> str:
    names, agree = f"{pair.a} and {pair.b}", f"They agree on {_percent(pair.agreement)} of answers."
    if pair.interval is None or pair.difference is None:
        return f"{names}: {agree}"
    if not pair.winner:
        return f"{names}: too close to call. {agree}"
    low, high = sorted(abs(100 * end) for end in pair.interval)
    lead = f"{abs(100 * pair.difference):.1f} points more accurate ({low:.1f} to {high:.1f})"
    return f"{names}: {pair.winner} is {lead}. {agree}"


def _show_slices(kind: str, slices: Sequence[Slice], keys: Sequence[str]) -> None:
    labelled = [one for one in slices if one.labelled >= FEWEST_LABELS]
    if len(labelled) < 2:
        return
    rows = [
        (
            one.name,
            one.labelled,
            _percent(one.baseline),
            *(_with_interval(one.models[k].accuracy, one.models[k].interval) for k in keys),
        )
        for one in sorted(labelled, key=lambda one: -one.labelled)[:MAX_ROWS]
    ]
    part = f", the {len(rows)} largest of {len(slices):,}" if len(rows) < len(slices) else ""
    print_table((kind.capitalize(), "Labelled", "Guessing", *keys), rows, f"\nAccuracy by {kind}{part}")


def _with_interval(share: float | None, interval: Sequence[float] | None) -> str | None:
    if share is None or interval is None:
        return None
    return f"{_percent(share)} ({number(100 * interval[0])}–{number(100 * interval[1])})"


def _percent(share: float | None) -> str:
    return "–" if share is None else percent(share, 1)


def _decimal(value: float | None) -> str | None:
    return None if value is None else number(value, 3)


def _rounded(value: float) -> str:
    return number(value) if value >= 10 else f"{value:.2g}"
