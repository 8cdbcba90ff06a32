"""Progress reporting for long operations. The caller chooses the display, if any."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Advance = Callable[[int], None]
Display = Callable[[str, int | None], AbstractContextManager[Advance]]

_display: ContextVar[Display | None] = ContextVar("display", default=None)


def track_step(label: str, total: int | None = None) -> AbstractContextManager[Advance]:
    """Report a step of `total` units. The yielded function takes each increment."""
    display = _display.get()
    return display(label, total) if display else nullcontext(lambda _: None)


@contextmanager
def use_progress_display(display: Display) -> Iterator[None]:
    """Send the steps of the enclosed work to `display`."""
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)
