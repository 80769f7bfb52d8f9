"""The company's books: a seeded order table as it was exported, faults and all, and the figures that are true."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from statistics import linear_regression
from typing import NamedTuple

Figures = dict[str, float | str]
MONTHS = 6
CATEGORIES = ("Audio", "Cameras", "Displays", "Storage")


class Order(NamedTuple):
    number: int
    month: int
    category: str
    units: int
    price: float | None


@dataclass(frozen=True)
class Books:
    rows: tuple[Order, ...]
    plan: float  # next quarter's revenue target
    fixed_cost: float
    unit_cost: float

    def figures(self, orders: Sequence[Order], faulty_rows: int) -> Figures:
        """The six figures of a brief, from orders that are each there once and all have a price."""
        by_month, by_category = [0.0] * MONTHS, Counter[str]()
        for order in orders:
            amount = round(order.units * (order.price or 0))
            by_month[order.month] += amount
            by_category[order.category] += amount
        slope, intercept = linear_regression(range(MONTHS), by_month)
        projection = sum(intercept + slope * month for month in range(MONTHS, MONTHS + 3))
        unit_margin = sum(by_month) / sum(order.units for order in orders) - self.unit_cost
        return {
            "data_quality": round(1 - faulty_rows / len(self.rows), 3),
            "total_revenue": round(sum(by_month)),
            "top_category": max(CATEGORIES, key=by_category.__getitem__),
            "projection": round(projection),
            "variance_pct": round(100 * (projection - self.plan) / self.plan, 1),
            "break_even_units": round(self.fixed_cost / unit_margin),
        }


def draw_books(rng: Random, behind_plan: bool | None) -> tuple[Books, Figures]:
    """The books, and the true figures, which come from the orders before any fault got in."""
    orders = _draw_orders(rng)
    # The first month keeps its prices, so every blank can be filled from another order.
    blanks = set(rng.sample(orders[len(CATEGORIES) :], rng.randint(1, 3)))
    rows = [order._replace(price=None) if order in blanks else order for order in orders]
    rows += rng.sample(rows, repeats := rng.randint(1, 3))
    costs = 1000.0 * rng.randint(20, 60), float(rng.randint(20, 45))
    projection = float(Books(tuple(rows), 1, *costs).figures(orders, 0)["projection"])
    behind = rng.random() < 0.5 if behind_plan is None else behind_plan
    plan = round(projection * (rng.uniform(1.06, 1.25) if behind else rng.uniform(0.85, 0.97)), -2)
    books = Books(tuple(sorted(rows, key=lambda order: order.number)), plan, *costs)
    return books, books.figures(orders, len(blanks) + repeats)


def _draw_orders(rng: Random) -> list[Order]:
    lines = [(name, float(rng.randint(60, 180)), rng.uniform(40, 120), rng.uniform(0.98, 1.09)) for name in CATEGORIES]
    sales = [
        (month, name, round(units * growth**month * rng.uniform(0.9, 1.1)), price)
        for month in range(MONTHS)
        for name, price, units, growth in lines
    ]
    return [Order(number, *sale) for number, sale in enumerate(sales, 1001)]
