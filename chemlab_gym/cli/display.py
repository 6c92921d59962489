"""Tables and progress bars. Piped output gets no colour and lines for a bar, and no text is read as markup."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Table

from chemlab_gym.errors import printable

LOG_SECONDS = 15.0  # between the lines of progress where there is no terminal


def console(stderr: bool = False) -> Console:
    terminal = (sys.stderr if stderr else sys.stdout).isatty()
    width = None if terminal else 200
    return Console(stderr=stderr, force_terminal=terminal, width=width, markup=False, emoji=False, highlight=False)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> None:
    """The first `text_columns` are set to the left, and the rest, being numbers, to the right."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for column, header in enumerate(headers):
        table.add_column(header, justify="left" if column < text_columns else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(printable, row))
    console().print(table)


@contextmanager
def progress(total: int) -> Iterator[Callable[[int, str], None]]:
    """A bar on standard error. Gives a function of how much is done and a short note."""
    screen = console(stderr=True)
    if not screen.is_terminal:
        yield _logged(total)
        return
    columns = BarColumn(), TaskProgressColumn(), TimeRemainingColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=screen, transient=True, refresh_per_second=4) as bar:
        task = bar.add_task("", total=total)
        yield lambda done, note: bar.update(task, completed=done, description=printable(note))


def _logged(total: int) -> Callable[[int, str], None]:
    started = said = time.monotonic()

    def log(done: int, note: str) -> None:
        nonlocal said
        if (now := time.monotonic()) - said >= LOG_SECONDS:
            said, line = now, f"chemlab: {done / max(total, 1):.1%} after {now - started:,.0f} s"
            print(f"{line}, {printable(note)}" if note else line, file=sys.stderr, flush=True)

    return log
