"""The engineer who tries five known recipes and keeps the fastest on the training input.

Every recipe is -O3 with link-time optimisation and a profile. No budget holds this peer back.
"""

import shutil
import time
from dataclasses import dataclass
from pathlib import Path

from .. import stats
from ..builder import O3, OWN, Choice
from ..stats import Estimate
from ..system import BenchError, fresh_folder, note, run
from ..timing import log_ratios, time_runs
from .task import Outcome, Task

CLANG_VERSION = 19
CLANG = {
    **dict.fromkeys(("cc", "gcc"), f"clang-{CLANG_VERSION}"),
    **dict.fromkeys(("c++", "g++"), f"clang++-{CLANG_VERSION}"),
    # GNU ar may load an older LLVM's plugin, and then leaves an archive of bitcode without an index.
    "ar": f"llvm-ar-{CLANG_VERSION}",
    "ranlib": f"llvm-ranlib-{CLANG_VERSION}",
}
PROFDATA = f"llvm-profdata-{CLANG_VERSION}"
PAIRS = 12
# Warnings are off because the projects chose theirs for GCC, and some sources have no profile.
COMMON = (*O3.flags, "-flto", "-w")
# Fused multiply-adds would change the output.
NATIVE = ("-march=native", "-ffp-contract=off")
MIMALLOC = ("-Wl,--push-state,--no-as-needed,-lmimalloc,--pop-state",)


@dataclass(frozen=True)
class Recipe:
    clang: bool
    # Flags of both the instrumented and the final build. Recipes that agree in these share a profile.
    trained: tuple[str, ...] = ()
    final: tuple[str, ...] = ()

    def choice(self, *flags: str) -> Choice:
        return Choice([*COMMON, *self.trained, *flags], tools=CLANG if self.clang else {})


RECIPES = {
    "gcc": Recipe(clang=False),
    "gcc partial": Recipe(clang=False, final=("-fprofile-partial-training",)),
    "gcc native mimalloc": Recipe(clang=False, trained=NATIVE, final=MIMALLOC),
    "clang": Recipe(clang=True),
    "clang native mimalloc": Recipe(clang=True, trained=NATIVE, final=MIMALLOC),
}


def tune(task: Task) -> Outcome:
    for program in (*CLANG.values(), PROFDATA):
        if not shutil.which(program):
            raise BenchError(f"the recipes need {program}; see bench/README.md")
    baseline, start = task.builder.baseline(O3), time.monotonic()
    built: dict[str, tuple[Choice, Path]] = {}
    gains: dict[str, Estimate] = {}
    failures: dict[str, str] = {}
    for name, recipe in RECIPES.items():
        try:
            choice = recipe.choice(f"-fprofile-use={_profile(task, recipe)}", *recipe.final)
            built[name] = choice, task.builder.build(choice)
            gains[name] = _rate(task, built[name][1], baseline)
            note(f"{name}: {gains[name]['speedup']:.3f} on the training input")
        except BenchError as error:
            failures[name] = str(error)
            note(f"{name}: {error}")
    if not gains:
        raise BenchError("no recipe worked")
    best = max(gains, key=lambda name: gains[name]["speedup"])
    seconds = time.monotonic() - start
    over_own = _rate(task, built[best][1], task.builder.baseline(OWN))
    return Outcome(
        winner=built[best][0],
        tree=built[best][1],
        seconds=seconds,
        variants=len(gains),
        claimed=gains[best]["speedup"],
        details={"best": best, "gains": gains, "failures": failures, "over_own": over_own},
    )


def _profile(task: Task, recipe: Recipe) -> Path:
    """The recipe's profile, trained on first use."""
    profile = task.builder.work / "".join(["clang" if recipe.clang else "gcc", *recipe.trained, ".profile"])
    if profile.exists():
        return profile
    counts = task.builder.work / "counts"
    instrumented = task.builder.build(recipe.choice(f"-fprofile-generate={counts}"))
    # A build may run a program that it has just made.
    fresh_folder(counts)
    (runs,) = time_runs(task.training.command, [instrumented], 1, task.training.timeout_s)
    if not task.training.met_by(runs) or not any(counts.iterdir()):
        raise BenchError(f"the instrumented build in {instrumented} gave wrong output or no profile")
    if recipe.clang:
        run([PROFDATA, "merge", "--output", profile, counts])
    else:
        counts.rename(profile)
    return profile


def _rate(task: Task, tree: Path, baseline: Path) -> Estimate:
    before, after = time_runs(task.training.command, [baseline, tree], PAIRS, task.training.timeout_s, shared=True)
    if not task.training.met_by(after):
        raise BenchError(f"{tree} changes the output")
    return stats.from_pairs(log_ratios(before, after, shared=True))
