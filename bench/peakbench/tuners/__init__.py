"""Every tuner by name. Each is a function from a Task to an Outcome."""

from collections.abc import Callable
from functools import partial

from ..builder import O2, O3, OWN
from . import fixed, irace, peak, sampling
from .task import Outcome, Task

Tuner = Callable[[Task], Outcome]

PEAKS: dict[str, Tuner] = {
    "peak": peak.tune,
    "peak-levers": partial(peak.tune, allow="native pgo"),
    "peak-oa": partial(peak.tune, search="oa"),
    "peak-ie": partial(peak.tune, search="ie"),
    "peak-ce": partial(peak.tune, search="ce"),
    "peak-on-ref": peak.tune,
}
PEERS: dict[str, Tuner] = {"optuna": sampling.tpe, "irace": irace.tune, "random": sampling.uniform}
FIXED: dict[str, Tuner] = {
    "own": partial(fixed.flags, choice=OWN),
    "O2": partial(fixed.flags, choice=O2),
    "O3": partial(fixed.flags, choice=O3),
    "O3-pgo": fixed.profile_guided,
}
TUNERS = PEAKS | PEERS | FIXED
TRAINS_ON_REFERENCE = {"peak-on-ref"}
