"""Checking the files to be written, before any work that could be lost."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from modelavg._errors import InputError
from modelavg._files import check_writable

_STANDARD_INPUT = "/dev/stdin"


def check_outputs(outputs: Mapping[str, str | None], inputs: Iterable[str]) -> None:
    """`outputs` maps options to paths. None may be an input, or another output, by any name."""
    taken = {_identity(_STANDARD_INPUT if path == "-" else path): "an input" for path in inputs}
    for flag, path in outputs.items():
        if path is None:
            continue
        if path == "-":
            raise InputError(f"{flag} takes the path of a file, not '-'.")
        identity = _identity(path)
        if identity in taken and not Path(path).is_char_device():
            raise InputError(
                f"{flag} {path!r} would overwrite {taken[identity]}. Choose another path."
            )
        check_writable(path)
        taken[identity] = f"the file of {flag}"


def _identity(path: str) -> object:
    path = os.path.expanduser(path)
    try:
        status = os.stat(path)
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino
