"""Bounded lists of line numbers and values, for notes and error messages."""

from collections.abc import Iterable

MAX_VALUE_LENGTH = 80


def format_list(items: Iterable[object], limit: int = 8) -> str:
    """Join the first `limit` items with commas, and count the remainder."""
    texts = [str(item) for item in items]
    remainder = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + remainder


def format_values(values: Iterable[str], limit: int = 8) -> str:
    """Like `format_list`, with each value truncated and quoted."""
    return format_list((repr(value[:MAX_VALUE_LENGTH]) for value in values), limit)


def format_lines(lines: Iterable[int]) -> str:
    """Return "line 3" or "lines 3, 4"."""
    numbers = list(lines)
    return f"{'line' if len(numbers) == 1 else 'lines'} {format_list(numbers)}"
