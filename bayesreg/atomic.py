"""Files that appear whole or not at all."""

import os
import stat
from contextlib import suppress
from functools import partial
from pathlib import Path

from bayesreg.errors import InputError


def draft_path(folder: Path) -> Path:
    """Return a fresh name for a hidden file in the folder."""
    return folder / f".bayesreg-{os.urandom(4).hex()}.tmp"


def write(path: str | os.PathLike[str], content: str | bytes | memoryview) -> None:
    """Write under another name and then rename, so that a failure leaves the old file as it was.

    A file that is replaced keeps its permissions, and the draft is never open to more readers.
    """
    target = Path(path).resolve()
    draft = draft_path(target.parent)
    try:
        old = target.stat() if target.exists() else None
        mode = 0o666 if old is None else 0o600
        with open(draft, "xb", opener=partial(os.open, mode=mode)) as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        if old is not None:
            _inherit(draft, old)
        draft.replace(target)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Choose a writable folder with enough room."
        ) from error
    finally:
        with suppress(OSError):
            draft.unlink()


def _inherit(draft: Path, old: os.stat_result) -> None:
    """Give the draft the old file's mode, with its owner and group as far as that is allowed."""
    new, mode = draft.stat(), stat.S_IMODE(old.st_mode)
    if new.st_gid != old.st_gid:
        try:
            os.chown(draft, -1, old.st_gid)
        except OSError:
            mode &= ~stat.S_IRWXG  # Those rights were another group's.
    with suppress(OSError):  # Some file systems have no modes, and only root may give a file away.
        draft.chmod(mode)
        if new.st_uid != old.st_uid:
            os.chown(draft, old.st_uid, -1)
