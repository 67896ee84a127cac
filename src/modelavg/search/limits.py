"""Refusing a search that would take too long, before it starts."""

from modelavg._errors import InputError


def check_size(n_models: float, seconds: float, most_seconds: float, way_out: str) -> None:
    """`seconds` is an estimate from the problem's size, never from the clock."""
    if seconds <= most_seconds:
        return
    units = ((3.156e7, "years"), (86400, "days"), (3600, "hours"), (60, "minutes"))
    length, name = next((unit for unit in units if seconds >= 2 * unit[0]), units[-1])
    count = "over 1e+200" if n_models >= 1e200 else f"about {n_models:.2g}"
    rounded = float(f"{seconds / length:.2g}")
    raise InputError(
        f"There are {count} models, which would take some {rounded:,g} {name} on one core. "
        + way_out
    )
