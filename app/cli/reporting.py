"""A run's report in the terminal: the verdict first, then the figures."""

from collections.abc import Callable, Sequence
from datetime import datetime

from ..decisions import Json
from .common import print_table, say

MAX_ROWS = 15
FEWEST_LABELS = 5  # a smaller slice is only noise


def show(report: Json) -> None:
    if report["status"] != "done":
        say(_unfinished(report), "bold yellow")
    if report["kind"] == "compare":
        _show_comparison(report)
    elif report["status"] == "done":
        from .play import show_play

        show_play(report)


def history_row(run: Json) -> Sequence[str]:
    started = datetime.fromisoformat(run["created"]).astimezone().strftime("%Y-%m-%d %H:%M")
    return run["run_id"], started, run["title"], run["status"], run["headline"] or _how_far(run)


def show_probes(probed: Json) -> None:
    rows = [
        (probe["label"], key, f"{model['changed']:,} of {model['compared']:,}", _with_interval(model, "rate"))
        for probe in probed["probes"]
        for key, model in probe["models"].items()
    ]
    print_table(("Probe", "Model", "Changed", "Share (95% interval)"), rows, f"Probes, on {probed['cases']:,} cases")


def _how_far(run: Json) -> str:
    return "{done:,} of {total:,} cases".format(**run["progress"]) if "progress" in run else ""


def _unfinished(report: Json) -> str:
    if report["status"] == "running":
        return f"Still running. {_how_far(report)}"
    return f"Stopped, so there is no verdict yet. To carry on: decisionlab runs resume {report['run_id']}"


def _show_comparison(report: Json) -> None:
    if "gate" in report:
        _show_gate(report["gate"])
    elif report["verdict"]:
        _show_verdict(report["verdict"])
    say(f"\n{report['title']}: {report['cases']:,} cases, {report['labelled']:,} labelled answers.")
    for note in report["data"]["notes"]:
        say(note, "dim")
    _show_models(report)
    _show_agentic_use(report["models"])
    for pair in report["pairs"][:MAX_ROWS]:
        say(_pair(pair))
    for kind in ("question", "tag"):
        _show_slices(kind, report[f"{kind}s"], list(report["models"]))
    if report["probes"]:
        show_probes(report["probes"])
    _show_next_commands(report)


def _show_next_commands(report: Json) -> None:
    qualifies = bool(report["verdict"] and report["verdict"]["qualifies"])
    commands = {
        "runs export": "a page with the charts",
        "cascade": qualifies and len(report["models"]) > 1 and "a chain of models that may handle more",
        "deploy": qualifies and "serve this verdict",
    }
    say("")
    for command, purpose in commands.items():
        if purpose:
            say(f"decisionlab {command} {report['run_id']}".ljust(37) + f"# {purpose}", "dim")


def _show_verdict(verdict: Json) -> None:
    say(verdict["headline"], "bold green" if verdict["qualifies"] else "bold yellow")
    if verdict["qualifies"] and len(parts := verdict["parts"]) > 1:
        rows = [
            (one["question"] or "The others", one["model"], one["threshold"], _percent(one["coverage"]))
            for one in parts
        ]
        print_table(("Question", "Use", "At", "Handles"), rows)
    if verdict["next_step"]:
        say(verdict["next_step"])
    if verdict["qualifies"]:
        say(verdict["caveat"], "dim")


def _show_gate(gate: Json) -> None:
    for key, model in gate["models"].items():
        word, colour = ("passes", "green") if model["passed"] else ("FAILS", "red")
        acts = f"acts on {_percent(model['coverage'])}, with {model['errors']:,} wrong of {model['acted']:,}"
        say(f"{key} {word} the gate: at {gate['threshold']:g} it {acts}.", f"bold {colour}")
        for reason in model["reasons"]:
            say(f"  {reason}")


def _show_models(report: Json) -> None:
    models = report["models"]
    columns: dict[str, Callable[[Json], object]] = {
        "Accuracy": lambda model: _with_interval(model, "accuracy"),
        "ECE": lambda model: _decimal(model["ece"]),
        "Brier": lambda model: _decimal(model["brier"]),
        "AURC": lambda model: _decimal(model["aurc"]),
        "MAE": lambda model: _decimal(model["mae"]),
        "Failed": lambda model: model["failed"] or None,
        "Cut short": lambda model: model["truncated"] or None,
        "Alone": lambda model: model["ms_alone"] and f"{_rounded(model['ms_alone'])} ms{'*' * model['remote']}",
        "In batches": lambda model: model["per_second"] and f"{_rounded(model['per_second'])}/s",
    }
    filled = {name: cell for name, cell in columns.items() if any(cell(one) is not None for one in models.values())}
    print_table(("Model", *filled), [(key, *(cell(one) for cell in filled.values())) for key, one in models.items()])
    if report["baseline"] is not None:
        say(f"Always guessing the commonest label scores {_percent(report['baseline'])}. Intervals are 95%.")
    if any(model["remote"] for model in models.values()):
        say("* includes the network", "dim")
    for key, model in models.items():
        if model["first_error"]:
            say(f"{key} failed on {model['failed']:,} answers, which count as deferred: {model['first_error']}", "red")


def _show_agentic_use(models: Json) -> None:
    scores = {key: model["agentic_use"] for key, model in models.items() if model.get("agentic_use")}
    if scores:
        columns = "Right when it acts", "Flags mistakes", "Accuracy", "Handles", "Speed"
        rows = [
            (key, f"{score['score']:.1f}", *(f"{part['points']:.1f}" for part in score["parts"].values()))
            for key, score in sorted(scores.items(), key=lambda entry: -entry[1]["score"])
        ]
        threshold = next(iter(scores.values()))["threshold"]
        print_table(("Model", "Score", *columns), rows, f"\nAgentic Use Score, at a threshold of {threshold:g}")


def _pair(pair: Json) -> str:
    names, agree = f"{pair['a']} and {pair['b']}", f"They agree on {_percent(pair['agreement'])} of answers."
    if not pair["n"]:
        return f"{names}: {agree}"
    if not pair["winner"]:
        return f"{names}: too close to call. {agree}"
    low, high = sorted(abs(100 * end) for end in pair["interval"])
    lead = f"{abs(100 * pair['difference']):.1f} points more accurate ({low:.1f} to {high:.1f})"
    return f"{names}: {pair['winner']} is {lead}. {agree}"


def _show_slices(kind: str, slices: Json, keys: Sequence[str]) -> None:
    labelled = [one for one in slices if one["labelled"] >= FEWEST_LABELS]
    if len(labelled) < 2:
        return
    rows = [
        (
            one["name"],
            one["labelled"],
            _percent(one["baseline"]),
            *(_with_interval(one["models"][k], "accuracy") for k in keys),
        )
        for one in sorted(labelled, key=lambda one: -one["labelled"])[:MAX_ROWS]
    ]
    part = f", the {len(rows)} largest of {len(slices):,}" if len(rows) < len(slices) else ""
    print_table((kind.capitalize(), "Labelled", "Guessing", *keys), rows, f"\nAccuracy by {kind}{part}")


def _with_interval(figures: Json, name: str) -> str | None:
    if figures[name] is None:
        return None
    low, high = figures["interval"]
    return f"{_percent(figures[name])} ({100 * low:.0f}–{100 * high:.0f})"


def _percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.1%}"


def _decimal(value: float | None) -> str | None:
    return None if value is None else f"{value:.3f}"


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"
