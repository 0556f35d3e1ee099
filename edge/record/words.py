"""Figures and lists as a person writes them."""

from collections.abc import Iterable
from datetime import date


def figure(value: float | None) -> str:
    """Three digits, but all of those before the point. An unknown one is left empty."""
    if value is None:
        return ""
    return f"{value:.0f}" if abs(value) >= 100 else f"{round(value, 4) + 0.0:.3g}"


def ranges(numbers: Iterable[int]) -> str:
    """As in "1 to 4, 7"."""
    groups: list[list[int]] = []
    for number in sorted(set(numbers)):
        if groups and number == groups[-1][-1] + 1:
            groups[-1].append(number)
        else:
            groups.append([number])
    return ", ".join(f"{group[0]} to {group[-1]}" if len(group) > 2 else ", ".join(map(str, group)) for group in groups)


def numbered(noun: str, numbers: Iterable[int]) -> str:
    """As in "row 7" or "rows 1 to 4, 7"."""
    distinct = set(numbers)
    return f"{noun}{'s' * (len(distinct) > 1)} {ranges(distinct)}"


def day_words(day: date) -> str:
    return f"{day:%a} {day.day} {day:%b %Y}"
