"""A results file that is only ever added to, by one run at a time."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from chemlab_gym.errors import ChemLabError
from chemlab_gym.evaluation.results.reader import at_line, scan
from chemlab_gym.evaluation.results.records import FilePath, Record, line_of


@contextmanager
def appending(
    path: FilePath, take: Callable[[Record], object], private: bool = False
) -> Iterator[Callable[[Iterable[Record]], None]]:
    """Pass each record that the file holds to `take`, which may refuse it. Then give a function that adds more.

    A new file that is `private` can be read only by its owner.
    """
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise ChemLabError(f"{path} is not an ordinary file, so results cannot be kept in it")
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(target.with_name(f".{target.name}.lock"), timeout=0))
        except Timeout:
            raise ChemLabError(f"another run is writing to {path}; give each run or shard a file of its own") from None
        mode = 0o600 if private else 0o666
        # Unbuffered, so that a finished episode outlives a kill.
        file = stack.enter_context(open(target, "ab", buffering=0, opener=partial(os.open, mode=mode)))

        def write(content: bytes) -> None:
            rest = memoryview(content)
            try:
                while rest:
                    rest = rest[file.write(rest) :]
            except OSError as error:
                raise OSError(f"cannot write to {path}: {error.strerror}; the same command resumes the run") from error

        with open(target, "rb") as existing:
            for number, record in scan(existing, path):
                try:
                    take(record)
                except ChemLabError as error:
                    raise at_line(path, number, error) from None
            end = existing.tell()
            existing.seek(max(end - 1, 0))
            unfinished = end > 0 and existing.read(1) != b"\n"
        if end < target.stat().st_size:
            file.truncate(end)
        if unfinished:
            write(b"\n")
        yield lambda records: write("".join(map(line_of, records)).encode())
        os.fsync(file.fileno())
