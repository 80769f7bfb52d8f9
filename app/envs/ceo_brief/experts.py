"""The four experts: plain functions from the books to a report."""

from collections.abc import Callable
from functools import lru_cache
from statistics import median

from ..contract import Shape
from .books import Books, Figures
from .procedures import PASSAGES, retrieve
from .requests import Expert

FIGURES_OF: dict[Expert, tuple[str, ...]] = {
    "analyst": ("data_quality", "total_revenue", "top_category"),
    "finance": ("projection", "variance_pct", "break_even_units"),
}
_FORMATS = {
    "data_quality": "{:.0%}",
    "total_revenue": "${:,.0f}",
    "top_category": "{}",
    "projection": "${:,.0f}",
    "variance_pct": "{:+.1f}%",
    "break_even_units": "{:,.0f} units",
}


class Report(Shape):
    lines: list[str]
    figures: Figures
    citations: dict[str, str]  # the passages' text, by id


def written(figures: Figures) -> dict[str, str]:
    """Figures as a brief quotes them."""
    return {name: _FORMATS[name].format(value) for name, value in figures.items()}


def consult(expert: Expert, books: Books, audience: str, use_rag: bool) -> Report:
    write, query = _WRITERS[expert]
    figures = _cleaned_figures(books)
    lines = [line.format(**written(figures), audience=audience) for line in write(float(figures["variance_pct"]) < 0)]
    return Report(
        lines=lines,
        figures={name: figures[name] for name in FIGURES_OF.get(expert, ())},
        citations={name: PASSAGES[name] for name in retrieve(query)} if use_rag else {},
    )


@lru_cache(maxsize=64)
def _cleaned_figures(books: Books) -> Figures:
    """Drop the repeated orders, fill each blank price with its category's median, and work out the figures."""
    orders = list({order.number: order for order in books.rows}.values())
    blanks = [place for place, order in enumerate(orders) if order.price is None]
    for place in blanks:
        prices = [order.price for order in orders if order.price and order.category == orders[place].category]
        orders[place] = orders[place]._replace(price=median(prices))
    return books.figures(orders, len(books.rows) - len(orders) + len(blanks))


def _analyst(behind_plan: bool) -> list[str]:
    return ["{data_quality} of the rows were sound.", "Revenue so far is {total_revenue}, led by {top_category}."]


def _finance(behind_plan: bool) -> list[str]:
    return ["Next quarter projects to {projection}, {variance_pct} on plan.", "We break even at {break_even_units}."]


def _strategy(behind_plan: bool) -> list[str]:
    if behind_plan:
        return [
            "Defend {top_category}, the largest part of {total_revenue} in sales.",
            "Freeze optional spending while the forecast is {variance_pct} on plan.",
            "Cut fixed costs to bring break-even below {break_even_units}.",
        ]
    return [
        "Invest in {top_category}, the largest part of {total_revenue} in sales.",
        "Raise the target, since the forecast is {variance_pct} on plan.",
        "Add capacity only once sales pass {break_even_units}.",
    ]


def _hr(behind_plan: bool) -> list[str]:
    news = (
        "behind plan, and we will close the gap together" if behind_plan else "ahead of plan, which we built together"
    )
    return [
        "To: {audience}",
        "Subject: Where the quarter stands",
        f"Thank you for your work. The forecast is {news}.",
        "Next steps: please read the brief and bring your questions.",
    ]


# Each expert's lines, and what it looks up in the procedures.
_WRITERS: dict[Expert, tuple[Callable[[bool], list[str]], str]] = {
    "analyst": (_analyst, "repeated order, blank price, data quality"),
    "finance": (_finance, "forecast monthly revenue, variance against plan, break-even"),
    "strategy": (_strategy, "recommendation, figure, behind or ahead of plan"),
    "hr": (_hr, "memo audience and tone"),
}
