"""The benchmark's tables."""

import timeit
from collections.abc import Iterable, Mapping, Sequence
from statistics import geometric_mean

import numpy as np
import torch

from decisionlab.decisions import Json
from decisionlab.engine.int8 import int8_precision
from decisionlab.engine.precision import FP32, lower_precisions

from .contenders import Outcome
from .standin import KEY, WEIGHTS_FOR_EVERY_TOKEN
from .workloads import Workload

OURS = ("exact", "auto", "int8")
DRIFT = ("Mean drift", "Largest", "Same answer")
Best = Mapping[str, Mapping[str, Outcome]]
"""By workload, then by contender."""


def table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    header = list(header)
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (header, ["---"] * len(header), *rows))


def _names(best: Best) -> list[str]:
    return list(next(iter(best.values())))


def times(best: Best) -> str:
    rows = [
        [name, f"{each['exact'].tokens:,}", *(f"{outcome.seconds * 1000:,.1f}" for outcome in each.values())]
        for name, each in best.items()
    ]
    return table(["Time in ms", "Tokens", *_names(best)], rows)


def drifts(best: Best) -> str:
    """From exact, on the demos if they were run, and on all workloads."""
    parts = {"scoreboard": ["scoreboard"]} if "scoreboard" in best else {}
    rows = []
    for title, workloads in (parts | {"all": list(best)}).items():
        answers = {name: [p for each in workloads for p in best[each][name].probabilities] for name in _names(best)}
        rows += [
            [f"{name}, {title}", *drift(found, answers["exact"])] for name, found in answers.items() if name != "exact"
        ]
    return table(["Against exact", *DRIFT], rows)


def drift(found: Sequence[Sequence[float]], expected: Sequence[Sequence[float]]) -> list[str]:
    """A question's drift is the largest change in any of its probabilities."""
    pairs = [(np.array(p), np.array(q)) for p, q in zip(found, expected, strict=True)]
    moved, same = [abs(p - q).max() for p, q in pairs], sum(p.argmax() == q.argmax() for p, q in pairs)
    return [f"{np.mean(moved):.5f}", f"{max(moved):.5f}", f"{same / len(pairs):.1%} of {len(pairs):,}"]


def ratios(best: Best) -> str:
    ours, peers = [name for name in _names(best) if name in OURS], _names(best)

    def ratio(name: str, peer: str) -> str:
        return f"{geometric_mean(each[peer].seconds / each[name].seconds for each in best.values()):.2f}"

    return table(
        ["Times as fast as (geometric mean)", *peers], ([name, *(ratio(name, peer) for peer in peers)] for name in ours)
    )


def engines(best: Best, workloads: Mapping[str, Workload], cards: Mapping[str, Json], model: str) -> str:
    header = ["Engine", "Precision", "Drift in its check", "Load, s", "Resident, GB", "Outside the forward pass, ms"]
    rows = []
    for name, card in cards.items():
        outside = {
            key: (each[name].seconds - each[name].forward_seconds) / len(workloads[key].decisions)
            for key, each in best.items()
        }
        drift = "" if card["drift"] is None else f"{card['drift']:.4f}"
        spent = ", ".join(f"{key} {seconds * 1000:.1f}" for key, seconds in outside.items())
        rows.append([name, card["precision"], drift, card["load_seconds"], f"{card['resident_gb']:.2f}", spent])
    return table(header, rows) + (f"\n\n{_shares(best, cards)}" if model == KEY else "")


def _shares(best: Best, cards: Mapping[str, Json]) -> str:
    """The linear layers' arithmetic over the whole time of a request, against bare products."""
    rows = []
    for name, card in cards.items():
        rate = product_rate(card["precision"])
        shares = (2 * WEIGHTS_FOR_EVERY_TOKEN * each[name].tokens / each[name].seconds / rate for each in best.values())
        rows.append([name, f"{rate / 1e9:,.0f}", *(f"{share:.0%}" for share in shares)])
    return table(["Share of the matrix-product rate", "Rate, GFLOP/s", *best], rows)


def product_rate(precision: str) -> float:
    """FLOP/s of the engine's kernel on one large product, at its best."""
    chosen = int8_precision(precision) or next((each for each in lower_precisions() if each.name == precision), FP32)
    product = chosen.pack((torch.randn(4096, 1024).half().float(), None), "other", 1)
    x = torch.randn(1024, 1024).to(product.dtype)
    return 2 * 1024 * 1024 * 4096 / min(timeit.repeat(lambda: product(x), number=1, repeat=10))
