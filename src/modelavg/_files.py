"""Writing a file so that it is either whole or as it was."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from modelavg._errors import InputError


def write_atomically(path: str | os.PathLike[str], content: bytes | str) -> None:
    """Text is written as UTF-8. A link is followed, and an existing file keeps its permissions."""
    data = content.encode() if isinstance(content, str) else content
    with _explaining(path):
        if _is_stream(path):
            Path(path).write_bytes(data)
            return
        with _draft_beside(path) as (draft, target):
            if target.exists():
                shutil.copymode(target, draft)
            with draft.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raise now what `write_atomically` would raise after a long job. Nothing is left behind."""
    with _explaining(path):
        if not _is_stream(path):
            with _draft_beside(path):
                pass


def _is_stream(path: str | os.PathLike[str]) -> bool:
    """A pipe, or a device such as /dev/null, must not be replaced by a file."""
    return Path(path).is_fifo() or Path(path).is_char_device()


@contextmanager
def _draft_beside(path: str | os.PathLike[str]) -> Iterator[tuple[Path, Path]]:
    """An empty file in the target's folder, since a rename is atomic only within a file system."""
    target = Path(os.path.realpath(Path(path).expanduser()))
    if target.is_dir() or os.fspath(path).endswith(("/", os.sep)):
        raise IsADirectoryError(0, "it is a folder")
    if not target.parent.is_dir():
        raise FileNotFoundError(0, "its folder does not exist")
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(0, "it is read-only")
    draft = target.with_name(f".modelavg-{secrets.token_hex(8)}.tmp")
    draft.touch(exist_ok=False)  # unlike `tempfile`, this gives the permissions of the umask
    try:
        yield draft, target
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _explaining(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = (error.strerror or str(error)).lower()
        raise InputError(
            f"Cannot write {os.fspath(path)!r}: {cause}. Choose another path."
        ) from error
