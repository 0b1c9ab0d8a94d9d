"""Messages go to the ``leafzoo`` logger, and progress bars to a terminal or a notebook."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from leafzoo._utils.text import printable

LOGGER = logging.getLogger("leafzoo")


def info(message: str) -> None:
    """What is going on. Python shows it once the program has configured logging."""
    LOGGER.info("%s", printable(message))


def warning(message: str) -> None:
    """What changes the meaning of a result. Python shows it by default."""
    LOGGER.warning("%s", printable(message))


@contextmanager
def progress(
    description: str, total: int, *, done: int = 0, show: bool = True
) -> Iterator[Callable[[int], None]]:
    """Show a bar with the time left, on a terminal or in a notebook. Yields the function that advances it."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    bar = Progress(
        *columns,
        TimeRemainingColumn(),
        TextColumn("left"),
        console=console,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=2,
        disable=not (show and (console.is_terminal or console.is_jupyter)),
    )
    with bar:
        task = bar.add_task(printable(description), total=total, completed=done)
        yield lambda steps: bar.advance(task, steps)


def tracked[Item](items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    """Yield ``items`` under a progress bar."""
    with progress(description, total) as advance:
        for item in items:
            yield item
            advance(1)
