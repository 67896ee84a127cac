"""Rows as a Markdown table."""

from collections.abc import Sequence
from dataclasses import dataclass

from benchmarks.rows import Check, Faster, Row
from benchmarks.timing import Measured, Skipped

_HEADER = (
    "Work",
    "Two threads",
    "One thread",
    "Peer",
    "Peer's time",
    "Peer's threads",
    "Ratio",
    "Target",
    "Result",
    "Answers",
)


@dataclass(frozen=True)
class Failure:
    job: str
    error: Exception


def markdown(rows: Sequence[Row | Failure]) -> str:
    lines = [_HEADER, ["---"] * len(_HEADER), *map(_cells, rows)]
    return "\n".join(f"| {' | '.join(cell.replace('|', '/') for cell in line)} |" for line in lines)


def _cells(row: Row | Failure) -> list[str]:
    if isinstance(row, Failure):
        message = " ".join(f"{type(row.error).__name__}: {row.error}".split())[:200]
        return [row.job, *[""] * (len(_HEADER) - 3), "FAILED", message]
    if isinstance(row.peer, Skipped):
        peer = [f"skipped: {row.peer.reason}", ""]
    else:
        peer = [_time(row.peer, row.peer.best_threads, row.rates), str(row.peer.best_threads)]
    ours = [_time(row.ours, threads, row.rates) for threads in (2, 1)]
    answers = "; ".join(map(_check, row.checks))
    return [row.work, *ours, row.peer.name, *peer, _ratio(row), _target(row), _result(row), answers]


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _time(measured: Measured, threads: int, rate: bool) -> str:
    seconds = measured.seconds[threads]
    text = f"{_number(seconds)} s" if seconds >= 1 else f"{_number(seconds * 1e3)} ms"
    if rate:
        text += f" ({_number(measured.answer.n_models / seconds / 1e6)} M models/s)"
    return text


def _ratio(row: Row) -> str:
    if row.speedup is None:
        return ""
    if row.speedup >= 1:
        return f"{_number(row.speedup)}x faster"
    return f"{_number(1 / row.speedup)}x slower"


def _target(row: Row) -> str:
    parts = [_check(condition) for condition in row.conditions]
    if isinstance(row.target, Faster):
        parts.insert(0, "no slower" if row.target.factor == 1 else f"{row.target.factor:g}x faster")
    elif row.target is not None:
        parts.insert(0, f"within {row.target.factor:g}x")
    return "; ".join(parts)


def _result(row: Row) -> str:
    if row.wrong:
        return "WRONG ANSWER"
    if row.missed:
        return "MISSED"
    if isinstance(row.peer, Skipped):
        return "skipped"
    return "" if row.target is None else "met"


def _check(check: Check) -> str:
    value = f"{check.value:.4g}" if abs(check.value) >= 0.1 else f"{check.value:.2g}"
    text = f"{check.label} {value}"
    return f"{text} ≤ {check.limit:g}" if check.passed else f"**{text} > {check.limit:g}**"
