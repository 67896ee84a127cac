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
_PLAIN_WORDS = (
    "always|constraint|counts|cv|device|family|groups|kind|level|loss|missing|models|offset"
    "|positive|precision|prior|search|trials"
)
# A keyword that is also a plain word counts only before "=", or where it opens a rule. Quoted
# names are left as they are.
_KEYWORD = re.compile(
    rf"(?<![\w'`(-])(max_terms|model_prior|n_jobs|random_state|(?:{_PLAIN_WORDS})(?==)"
    rf"|^(?:{_PLAIN_WORDS})(?= must ))\b(?:(=)(?=['\d])|=)?"
)
_ADVICE = {
    re.compile(r"write (C\(.*\)) to make it a factor, or leave it out with `.*`"): (
        r"write \1 in a --formula to make it a factor, or leave it out with --drop"
    ),
    re.compile(r", for example with `pandas.to_numeric`"): "",
}


def tell(message: str) -> None:
    print(printable(message), file=sys.stderr)


@contextmanager
def reporting(*, as_options: bool = True) -> Iterator[None]:
    """Turn warnings and expected errors into one line each, with keywords named `as_options`."""
    worded = _in_shell_words if as_options else str
    with warnings.catch_warnings():
        warnings.simplefilter("always", DataWarning)
        warnings.showwarning = lambda message, *where: tell(f"Warning: {worded(message)}")
        try:
            yield
        except (InputError, ConvergenceError, MemoryError, OSError) as error:
            tell(f"Error: {worded(error) or 'Out of memory.'}")
            raise typer.Exit(_BAD_INPUT if isinstance(error, InputError) else _FAILED) from error


def _in_shell_words(message: object) -> str:
    """The library's `missing='drop'` is `--missing 'drop'` here."""
    text = _SEARCH_OPTION.sub(lambda match: _flag(match[1] or match[2]), str(message))
    for for_python, for_shell in _ADVICE.items():
        text = for_python.sub(for_shell, text)
    return _KEYWORD.sub(lambda match: _flag(match[1]) + (" " if match[2] else ""), text)


def _flag(keyword: str) -> str:
    return "--" + _RENAMED.get(keyword, keyword).replace("_", "-")
