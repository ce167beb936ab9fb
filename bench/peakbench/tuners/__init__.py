"""Every tuner by name. Each is a function from a Task to an Outcome."""

from collections.abc import Callable
from functools import partial

from ..builder import O2, O3, OWN
from . import irace, peak, recipes, sampling
from .task import Outcome, Task

Tuner = Callable[[Task], Outcome]

PEAKS: dict[str, Tuner] = {
    "peak": peak.tune,
    "peak-all": partial(peak.tune, allow="all"),
    "peak-oa": partial(peak.tune, search="oa"),
    "peak-ie": partial(peak.tune, search="ie"),
    "peak-ce": partial(peak.tune, search="ce"),
    "peak-on-ref": peak.tune,
}
# These run the peak of another checkout.
RELEASED: dict[str, Tuner] = {"released": peak.tune, "released-levers": partial(peak.tune, allow="native pgo")}
PEERS: dict[str, Tuner] = {"optuna": sampling.tpe, "irace": irace.tune, "random": sampling.uniform}
# These take no budget.
FIXED: dict[str, Tuner] = {
    "recipes": recipes.tune,
    "own": lambda _task: Outcome(OWN),
    "O2": lambda _task: Outcome(O2),
    "O3": lambda _task: Outcome(O3),
}
TUNERS = PEAKS | RELEASED | PEERS | FIXED
TRAINS_ON_REFERENCE = {"peak-on-ref"}
