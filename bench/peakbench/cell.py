"""One cell of the benchmark: a tuner on a program with a budget and a seed, judged and saved as one file."""

import fcntl
import os
import re
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypedDict

from . import programs
from .builder import BASELINES, OWN, Builder, Choice
from .judge import Baseline, Judge, Verdict
from .layout import REPO, Layout
from .stats import Estimate
from .system import BenchError, cores, note, run, write_json
from .tuners import RELEASED, TRAINS_ON_REFERENCE, TUNERS
from .tuners.task import Outcome, Task


@dataclass(frozen=True)
class Key:
    program: str
    tuner: str
    # Zero for the fixed points, which then serve every budget.
    budget_s: int
    seed: int

    def __str__(self) -> str:
        return f"{self.program}_{self.tuner}_{self.budget_s}s_{self.seed}"


@dataclass(frozen=True)
class Options:
    judge_s: int
    checkpoints_s: list[int]
    redo: bool
    keep: bool
    released: Path | None


class Checkpoint(TypedDict):
    seconds: int
    over_O3: Estimate


class Cell(TypedDict):
    program: str
    tuner: str
    budget_s: int
    seed: int
    cores: int
    cpu: str
    compiler: str
    commit: str
    seconds: float
    variants: int
    flags: list[str]
    files: dict[str, list[str]]
    claimed: float | None
    claimed_over: Baseline
    history: list[dict[str, Any]]
    # For peak, its whole result.json.
    details: dict[str, Any]
    judged: Verdict
    checkpoints: list[Checkpoint]


def complete(key: Key, layout: Layout, options: Options) -> None:
    """Run the cell, unless it is finished or another process is at it."""
    path, work = layout.cells / f"{key}.json", layout.work / str(key)
    for folder in (layout.cells, layout.work):
        folder.mkdir(parents=True, exist_ok=True)
    with open(layout.work / f"{key}.lock", "w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            note(f"{key}: running elsewhere")
            return
        if path.exists() and not options.redo:
            note(f"{key}: already done")
            return
        note(f"{key}: tuning on CPUs {sorted(os.sched_getaffinity(0))}")
        cell = _measure(key, Builder(programs.find(key.program), layout, work), path.with_suffix(".log"), options)
        write_json(path, cell)
        if not options.keep:
            shutil.rmtree(work)
    over_o3 = cell["judged"]["over_O3"]
    low, high = over_o3["interval"]
    note(f"{key}: {over_o3['speedup']:.3f} [{low:.3f}, {high:.3f}] over -O3, {cell['judged']['status']}")


def _measure(key: Key, builder: Builder, log: Path, options: Options) -> Cell:
    checkout = options.released if options.released and key.tuner in RELEASED else REPO
    commit = run(["git", "describe", "--always", "--dirty"], cwd=checkout).strip()
    training = builder.program.ref if key.tuner in TRAINS_ON_REFERENCE else builder.program.train
    judge = Judge(builder, training.command, options.judge_s)
    outcome = TUNERS[key.tuner](Task(builder, judge.training, key.budget_s, key.seed, log, checkout))
    tree = outcome.tree or _try_build(builder, None if outcome.as_fragment else outcome.winner)
    verdict = judge.verdict(tree, outcome.claimed_over)
    if outcome.stopped:
        verdict["status"] = "stopped"
    return {
        "program": key.program,
        "tuner": key.tuner,
        "budget_s": key.budget_s,
        "seed": key.seed,
        "cores": cores(),
        "cpu": ", ".join(set(re.findall(r"(?m)^model name\s*: (.*)", Path("/proc/cpuinfo").read_text()))),
        "compiler": run(["cc", "--version"]).splitlines()[0],
        "commit": commit,
        "seconds": outcome.seconds,
        "variants": outcome.variants,
        "flags": outcome.winner.flags,
        "files": outcome.winner.files,
        "claimed": outcome.claimed,
        "claimed_over": outcome.claimed_over,
        "history": [{"seconds": best.seconds, **asdict(best.choice)} for best in outcome.history],
        "details": outcome.details,
        "judged": verdict,
        "checkpoints": _checkpoints(outcome, builder, judge, [s for s in options.checkpoints_s if s < key.budget_s]),
    }


def _try_build(builder: Builder, choice: Choice | None) -> Path | None:
    """Build the choice or, without one, peak's fragment. A failure is the tuner's result, not the benchmark's."""
    try:
        if choice is None:
            return builder.build_with_fragment()
        return builder.baseline(choice) if choice in BASELINES else builder.build(choice)
    except BenchError as error:
        note(str(error))
        return None


def _checkpoints(outcome: Outcome, builder: Builder, judge: Judge, times_s: list[int]) -> list[Checkpoint]:
    if not outcome.history_buildable:
        return []
    checkpoints: list[Checkpoint] = []
    previous = None
    for seconds in sorted(times_s):
        choice = next((best.choice for best in reversed(outcome.history) if best.seconds <= seconds), OWN)
        estimate = checkpoints[-1]["over_O3"] if choice == previous else judge.checkpoint(_try_build(builder, choice))
        checkpoints.append({"seconds": seconds, "over_O3": estimate})
        previous = choice
    return checkpoints
