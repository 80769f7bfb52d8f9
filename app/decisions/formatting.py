"""Numbers in text for users. Halves round away from zero, as in the page's `lib/format.js`."""

from decimal import ROUND_HALF_UP, Decimal, localcontext


def number(value: float, digits: int = 0) -> str:
    """1234.5 as "1,235", or as "1,234.5" with one digit."""
    with localcontext(rounding=ROUND_HALF_UP):
        return f"{Decimal(str(value)):z,.{digits}f}"


def percent(share: float, digits: int = 0) -> str:
    """0.714 as "71%". A share that is neither none nor all never rounds to 0% or 100%."""
    step = 10.0**-digits
    if share > 0 and share * 100 < step / 2:
        return f"<{number(step, digits)}%"
    if share < 1 and share * 100 >= 100 - step / 2:
        return f">{number(100 - step, digits)}%"
    return f"{number(share * 100, digits)}%"
