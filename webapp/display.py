"""How figures are written, on pages and in the terminal alike."""

from datetime import datetime

UNKNOWN = "\N{EN DASH}"


def score(value: float | None, bounded: bool = True) -> str:
    if value is None:
        return UNKNOWN
    return f"{value:.1%}" if bounded else f"{value:,.3f}"


def gap(value: float | None, bounded: bool = True) -> str:
    """A difference of scores; in percentage points where scores are percentages."""
    if value is None:
        return UNKNOWN
    return f"{100 * value:+.1f}" if bounded else f"{value:+,.3f}"


def number(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:,.0f}"


def reward(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:.6g}"


def rating(value: float) -> str:
    return f"{value:.1f}"


def dollars(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    return f"${value:,.2f}" if value >= 1 else f"${value:.4f}"


def seconds(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:,.1f} s"


def p_value(value: float) -> str:
    return f"{value:.3g}" if value > 1e-300 else "< 1e-300"


def span(low: int | None, high: int | None) -> str:
    if low is None:
        return UNKNOWN
    return str(low) if low == high else f"{low}\N{EN DASH}{high}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def when(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M}"


def words(name: str) -> str:
    return name.replace("_", " ")
