"""A result as one self-contained HTML page."""

from __future__ import annotations

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from modelavg.result.average import Average


def write(fit: Average, path: str | PathLike[str], data: Any = None) -> None:
    Path(path).write_text(f'<meta charset="utf-8">{fit._repr_html_()}', encoding="utf-8")
