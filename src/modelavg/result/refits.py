"""A stack's rows, and what has so far been learnt by refitting it to them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral

from modelavg._errors import InputError
from modelavg.result.bootstrap import Bootstrap, bootstrap
from modelavg.result.cv_plus import Calibration, calibrate
from modelavg.result.fitted import Fitted
from modelavg.result.resampling import Training, Variant


@dataclass(frozen=True)
class Refits:
    """A stack shares this with its best and its median model, which one set of refits can serve."""

    training: Training | None = None
    calibrations: dict[Variant, Calibration] = field(default_factory=dict)
    bootstraps: dict[tuple[Variant, int], Bootstrap] = field(default_factory=dict)
    """By the number of draws asked for, too."""

    def without_rows(self) -> Refits:
        return Refits(None, dict(self.calibrations), dict(self.bootstraps))

    def require_rows(self, purpose: str) -> Training:
        if self.training is None:
            raise InputError(
                f"{purpose} needs the stack's rows, which a scikit-learn estimator and "
                "without_data() do not keep. Ask for it from the result of mv.stack itself; "
                "without_data() then keeps the intervals that were worked out."
            )
        return self.training

    def calibration(self, *fits: Fitted) -> Calibration:
        """Of the first; those of the others are found on the way."""
        variants = [fit.outcome.chosen_as for fit in fits]
        if lacking := [variant for variant in variants if variant not in self.calibrations]:
            training = self.require_rows("A prediction interval")
            found = calibrate(training, lacking, fits[0].outcome.workers)
            self.calibrations.update(zip(lacking, found, strict=True))
        return self.calibrations[variants[0]]

    def bootstrap(self, draws: int, *fits: Fitted) -> Bootstrap:
        """Of the first; those of the others are found on the way."""
        if not (isinstance(draws, Integral) and draws >= 2):
            raise InputError(f"draws must be a whole number, 2 or more; got {draws!r}.")
        draws = int(draws)
        lacking: Sequence[Fitted] = [
            fit for fit in fits if (fit.outcome.chosen_as, draws) not in self.bootstraps
        ]
        if lacking:
            training = self.require_rows("The bootstrap")
            found = bootstrap(training, lacking, draws, fits[0].outcome.workers)
            for fit, drawn in zip(lacking, found, strict=True):
                self.bootstraps[fit.outcome.chosen_as, draws] = drawn
        return self.bootstraps[fits[0].outcome.chosen_as, draws]
