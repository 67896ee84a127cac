"""The jobs by name. Each takes `quick`, which scales it down, and yields rows.

Every module here lists its own in `JOBS`.
"""

from collections.abc import Callable, Iterator
from importlib import import_module
from pkgutil import iter_modules

from benchmarks.rows import Row

JOBS: dict[str, Callable[[bool], Iterator[Row]]] = {
    name: job
    for module in iter_modules(__path__)
    for name, job in import_module(f"{__name__}.{module.name}").JOBS.items()
}
