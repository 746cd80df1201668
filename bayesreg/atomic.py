"""Files that appear whole or not at all."""

import os
from contextlib import suppress
from pathlib import Path

from bayesreg.errors import InputError


def write(path: str | os.PathLike[str], content: str | bytes | memoryview) -> None:
    """Write under another name and then rename, so that a failure leaves the old file as it was."""
    target = Path(path).resolve()
    draft = target.parent / f".bayesreg-{os.urandom(4).hex()}.tmp"
    try:
        with draft.open("xb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Choose a writable folder with enough room."
        ) from error
    finally:
        with suppress(OSError):
            draft.unlink()
