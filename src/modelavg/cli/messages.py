"""What goes to standard error, and the exit code that goes with it."""

import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from modelavg._errors import ConvergenceError, DataWarning, InputError
from modelavg.result.layout import printable

_FAILED, _BAD_INPUT = 1, 2

_RENAMED = {"n_jobs": "jobs", "random_state": "seed", "tol": "tolerance"}
_SEARCH_OPTION = re.compile(r"\b(?:Exact|MCMC)(?:'s (\w+)|\((\w+)=\.\.\.\))")
# A keyword that is also a plain word counts only before "=". Quoted names are left as they are.
_KEYWORD = re.compile(
    r"(?<![\w'`(-])(max_terms|model_prior|n_jobs|random_state|(?:always|constraint|counts|cv|device"
    r"|family|groups|loss|missing|models|offset|positive|precision|prior|search|trials)(?==))\b"
    r"(?:(=)(?=['\d])|=)?"
)


def tell(message: str) -> None:
    print(printable(message), file=sys.stderr)


@contextmanager
def reporting() -> Iterator[None]:
    """Turn warnings and expected errors into one line each."""
    with warnings.catch_warnings():
        warnings.simplefilter("always", DataWarning)
        warnings.showwarning = lambda message, *where: tell(f"Warning: {_in_shell_words(message)}")
        try:
            yield
        except (InputError, ConvergenceError, MemoryError, OSError) as error:
            tell(f"Error: {_in_shell_words(error) or 'Out of memory.'}")
            raise typer.Exit(_BAD_INPUT if isinstance(error, InputError) else _FAILED) from error


def _in_shell_words(message: object) -> str:
    """The library's `missing='drop'` is `--missing 'drop'` here."""
    text = _SEARCH_OPTION.sub(lambda match: _flag(match[1] or match[2]), str(message))
    return _KEYWORD.sub(lambda match: _flag(match[1]) + (" " if match[2] else ""), text)


def _flag(keyword: str) -> str:
    return "--" + _RENAMED.get(keyword, keyword).replace("_", "-")
