"""The course of a verb that fits: check, read, fit, write and show."""

from typing import Any

import modelavg
from modelavg._errors import InputError
from modelavg.cli.arguments import Job, model_formulas, prepare
from modelavg.cli.messages import tell
from modelavg.cli.options import Columns, Fitting, Output, Source
from modelavg.cli.paths import check_outputs
from modelavg.cli.results import show_average, show_comparison


def fit(
    verb: str,
    source: Source,
    columns: Columns,
    fitting: Fitting,
    output: Output,
    checkpoint: str | None = None,
    **own: Any,
) -> None:
    paths = {"--save": output.save, "--report": output.report, "--checkpoint": checkpoint}
    check_outputs(paths, [source.file])
    job = prepare(source, columns, fitting, **own)
    if output.save is not None:
        _check_savable(job, columns)
    result = getattr(modelavg, verb)(job.formula, job.data, **job.keywords)
    compared = verb == "compare"
    # Files first, since a closed pipe ends the process. One that fails does not lose the result.
    try:
        if output.save is not None:
            (result.recommended if compared else result).save(output.save)
            tell(f"Wrote {output.save}.")
        if output.report is not None:
            result.report(output.report, **({} if compared else {"data": job.data}))
            tell(f"Wrote {output.report}.")
    finally:
        (show_comparison if compared else show_average)(result, output.json)


def _check_savable(job: Job, columns: Columns) -> None:
    from modelavg.design.allowlist import require_safe

    try:
        for formula in (*(columns.formula or ()), *model_formulas(job.keywords)):
            require_safe(formula, list(job.data))
    except InputError as error:
        raise InputError(f"--save cannot keep this formula. {error}") from error
