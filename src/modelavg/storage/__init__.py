"""Results in files, in a format that holds no pickle and that later releases go on reading.

The format is a contract, which docs/saving.md states. Each module here translates one part of it to
and from today's classes. A key may be added as long as files without it still load; to change what
a key means, raise `FORMAT` and keep reading the files in tests/storage.
"""

from __future__ import annotations

import io
import os
import zipfile
from pathlib import Path

from modelavg import __version__
from modelavg._errors import InputError
from modelavg._files import write_atomically
from modelavg._parallel import Workers
from modelavg.result.average import Average
from modelavg.storage.archive import DOCUMENT, UNREADABLE, Field, pack
from modelavg.storage.document import read_average, write_average

FORMAT = 1
_NAME = "modelavg"


def save(average: Average, path: str | os.PathLike[str]) -> None:
    header = {"format": _NAME, "version": FORMAT, "written_by": __version__}
    write_atomically(path, pack(header | write_average(average)))


def load(
    path: str | os.PathLike[str], *, n_jobs: int | None = None, progress: bool | None = None
) -> Average:
    """Read a result that its `save` wrote. No code from the file is run.

    Parameters
    ----------
    path
        The file.
    n_jobs, progress
        As for `bma`, for the work that the result does from now on.
    """
    workers, name = Workers.resolve(n_jobs, progress), repr(os.fspath(path))
    try:
        content = Path(path).expanduser().read_bytes()
    except OSError as error:
        raise InputError(
            f"Cannot read {name}: {(error.strerror or str(error)).lower()}."
        ) from error
    try:
        return _read(content, workers)
    except InputError as error:
        raise InputError(f"Cannot load {name}. {error}") from error
    except (*UNREADABLE, ArithmeticError, LookupError, SyntaxError, TypeError, ValueError) as error:
        raise InputError(
            f"Cannot load {name}: it is damaged ({error}). Copy it again, or fit and save again."
        ) from error


def _read(content: bytes, workers: Workers) -> Average:
    foreign = InputError("It is not a saved model, such as fit.save(path) and --save write.")
    if not content.startswith(b"PK"):
        raise foreign
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if (
            DOCUMENT not in archive.namelist()
            or (root := Field.root(archive))["format"].value != _NAME
        ):
            raise foreign
        if (version := root["version"].count()) > FORMAT:
            raise InputError(
                f"It has format {version}, from modelavg {root['written_by'].value}, and modelavg "
                f"{__version__} reads formats up to {FORMAT}. Upgrade modelavg."
            )
        return read_average(root, workers)
