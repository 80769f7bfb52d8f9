"""The terminal score of a brief."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from ..contract import Grade
from .books import Figures
from .experts import FIGURES_OF, Report, written
from .procedures import PASSAGES, words
from .requests import Expert, Request

Brief = Mapping[Expert, Report]

NEEDLESS_EXPERT = 0.10
PASS_MARK = 0.5
TOLERANCE = 0.02
_COURTEOUS = {"thank", "please", "together"}
_HARSH = {"blame", "fault", "unacceptable"}


def grade_brief(brief: Brief, request: Request, truth: Figures, use_rag: bool) -> Grade:
    parts = _parts(brief, request, truth, use_rag)
    weights = {"coverage": 0.2, "metrics": 0.4 if use_rag else 0.5, "memo": 0.15, "strategy": 0.15, "grounding": 0.1}
    earned = fmean(parts.values(), [weights[name] for name in parts])
    needless = sum(expert not in request.needs for expert in brief)
    score = round(max(0.0, earned - NEEDLESS_EXPERT * needless), 4)
    shown = {name: round(value, 4) for name, value in parts.items()} | {"needless_experts": needless}
    return Grade(score=score, success=parts["coverage"] == 1 and score >= PASS_MARK, parts=shown)


def memo_score(lines: Sequence[str], audience: str) -> float:
    """Structure 0.4, tone 0.3, and 0.3 for naming the audience."""
    used = set(words(" ".join(lines)))
    structure = fmean(any(line.startswith(head) for line in lines) for head in ("To:", "Subject:", "Next steps:"))
    tone = 0 if used & _HARSH else len(used & _COURTEOUS) / len(_COURTEOUS)
    return 0.4 * structure + 0.3 * tone + 0.3 * any(audience in line for line in lines)


def _parts(brief: Brief, request: Request, truth: Figures, use_rag: bool) -> dict[str, float]:
    """Only the parts that the needed experts can earn."""
    stated = {name: value for report in brief.values() for name, value in report.figures.items()}
    wanted = [name for expert in request.needs for name in FIGURES_OF.get(expert, ())]
    parts = {"coverage": fmean(expert in brief for expert in request.needs)}
    if wanted:
        # The memo's score counts among the true values, though no brief ever states it.
        parts["metrics"] = sum(_agree(stated.get(name), truth[name]) for name in wanted) / (
            len(wanted) + ("hr" in request.needs)
        )
    if "hr" in request.needs:
        parts["memo"] = memo_score(brief["hr"].lines, request.audience) if "hr" in brief else 0
    if "strategy" in request.needs:
        # A figure that the request did not ask for may be quoted straight from the books.
        quotable = stated | {name: value for name, value in truth.items() if name not in wanted}
        parts["strategy"] = _quoting(brief["strategy"].lines, quotable) if "strategy" in brief else 0
    if use_rag:
        parts["grounding"] = fmean(map(_grounded, brief.values())) if brief else 0
    return parts


def _agree(stated: float | str | None, true: float | str) -> bool:
    if isinstance(stated, int | float) and not isinstance(true, str):
        return abs(stated - true) <= TOLERANCE * abs(true)
    return stated == true


def _quoting(lines: Sequence[str], figures: Figures) -> float:
    quotes = written(figures).values()
    return min(3, sum(any(quote in line for quote in quotes) for line in lines)) / 3


def _grounded(report: Report) -> bool:
    return any(PASSAGES.get(name) == text for name, text in report.citations.items())
