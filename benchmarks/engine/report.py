"""The benchmark's tables."""

import timeit
from collections.abc import Iterable, Mapping
from statistics import geometric_mean

import torch

from decisionlab.decisions import Json
from decisionlab.engine.precision import FP32, lower_precisions

from .contenders import Outcome
from .standin import KEY, WEIGHTS_FOR_EVERY_TOKEN
from .workloads import Workload

OURS = ("exact", "auto")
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
    drifts = [f"{max(_drift(each[name], each['exact']) for each in best.values()):.5f}" for name in _names(best)]
    return table(["Time in ms", "Tokens", *_names(best)], [*rows, ["Drift from exact", "", *drifts]])


def _drift(outcome: Outcome, exact: Outcome) -> float:
    return max(abs(p - q) for p, q in zip(outcome.probabilities, exact.probabilities, strict=True))


def ratios(best: Best) -> str:
    ours, peers = [name for name in _names(best) if name in OURS], [name for name in _names(best) if name not in OURS]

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
    kernel = next((each for each in lower_precisions() if each.name == precision), FP32).kernel
    product = kernel(torch.randn(4096, 1024).half().float(), None)
    x = torch.randn(1024, 1024).to(product.dtype)
    return 2 * x.numel() * 4096 / min(timeit.repeat(lambda: product(x), number=1, repeat=10))
