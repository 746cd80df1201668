"""`--out DIR`: checked before the work starts, and filled so that no failure spreads."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from bayesreg import atomic
from bayesreg.cli import console
from bayesreg.errors import InputError

Result = TypeVar("Result")


class Folder:
    """Where a command's files go. Without a `place` they are not even made.

    `names` are all the files that the command may write.
    """

    def __init__(self, place: str | None, names: Iterable[str], table: str) -> None:
        self.place = None if place is None else Path(place)
        self.names = list(names)
        self.written: list[str] = []
        self.failed = False
        if self.place is not None:
            _check(self.place, self.names, table)

    def attempt(self, what: str, step: Callable[[], Result]) -> Result | None:
        """The fit may have taken hours, so no step after it is allowed to stop the others."""
        try:
            return step()
        except Exception as error:
            self.failed = True
            console.say(f"error: {what}. {console.reason(error)}")
            return None

    def save(self, name: str, write: Callable[[Path], object]) -> None:
        def step() -> None:
            assert self.place is not None
            self.place.mkdir(parents=True, exist_ok=True)
            write(self.place / name)
            self.written.append(name)

        if self.place is not None:
            self.attempt(f"{name} was not written", step)

    def put(self, name: str, content: Callable[[], str | bytes]) -> None:
        self.save(name, lambda target: atomic.write(target, content()))

    def close(self) -> int:
        """Say what is in the folder, and give the exit status."""
        if self.place is not None and self.written:
            written = ", ".join(sorted(self.written, key=self.names.index))
            console.say(f"Wrote {written} in {self.place}.")
            others = (name for name in self.names if name not in self.written)
            if stale := [name for name in others if (self.place / name).exists()]:
                console.say(f"warning: Left from an earlier run: {', '.join(stale)}.")
        return int(self.failed)


def _check(place: Path, names: Iterable[str], table: str) -> None:
    """Nothing is made, so a command that is refused later leaves no empty folder behind."""
    nearest = next(filter(os.path.lexists, (place, *place.absolute().parents)))
    if not nearest.is_dir():
        raise InputError(f"--out needs a folder, and {nearest} is a file.")
    try:
        # In a forbidden folder on Windows, tempfile would try one name after another.
        (trial := atomic.draft_path(nearest)).touch(exist_ok=False)
        trial.unlink()
    except OSError as error:
        raise InputError(f"Cannot write in {nearest}: {error.strerror}. Change --out.") from None
    for target in (place / name for name in names if (place / name).exists()):
        if target.is_dir() or not os.access(target, os.W_OK):
            raise InputError(f"Cannot replace {target}. Move it, or change --out.")
        if os.path.exists(table) and target.samefile(table):
            raise InputError(f"The results would replace the table {table}. Change --out.")
