"""Whether compiling on one core biases the ratio of a pair that is timed on another."""

import os
import shutil
import statistics
from pathlib import Path

from . import markdown, programs, stats
from .builder import O3, OWN, Builder
from .layout import Layout
from .system import BenchError, spawn
from .timing import Expectation, log_ratios, time_runs

# Quiet and busy blocks take turns, so that the machine's drift falls on both alike.
BLOCK_PAIRS = 4


def measure(names: list[str], layout: Layout, pairs: int) -> str:
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        raise BenchError("this needs two CPUs; give more in --cores")
    rows = []
    for name in names:
        builder = Builder(programs.find(name), layout, layout.work / f"overlap_{name}")
        trees = [builder.baseline(OWN), builder.baseline(O3)]
        work = Expectation(builder.program.train.command, trees[0])
        compile_forever = f"while :; do make -s -B {builder.program.goal} >/dev/null 2>&1; done"
        load = ["taskset", "-c", str(cpus[0]), "sh", "-c", compile_forever]
        os.sched_setaffinity(0, cpus[-1:])
        for shared in (True, False):
            quiet: list[float] = []
            busy: list[float] = []
            for _ in range(max(1, pairs // BLOCK_PAIRS)):
                quiet += _block(work, trees, shared)
                with spawn(load, cwd=builder.reset()):
                    busy += _block(work, trees, shared)
            rows.append(_row(f"{name}, {'shared core' if shared else 'back to back'}", quiet, busy))
        os.sched_setaffinity(0, cpus)
        shutil.rmtree(builder.work)
    return markdown.table([f"-O3 over own flags, {pairs} pairs", "deviation, quiet", "beside a build", "bias"], rows)


def _block(work: Expectation, trees: list[Path], shared: bool) -> list[float]:
    first, second = time_runs(work.command, trees, BLOCK_PAIRS, work.timeout_s, shared)
    return log_ratios(first, second, shared)


def _row(label: str, quiet: list[float], busy: list[float]) -> list[str]:
    bias = stats.from_pairs([b - q for q, b in zip(quiet, busy, strict=True)])
    low, high = (f"{end - 1:+.2%}" for end in bias["interval"])
    deviations = [f"{statistics.stdev(ratios):.2%}" for ratios in (quiet, busy)]
    return [label, *deviations, f"{bias['speedup'] - 1:+.2%} ({low} to {high})"]
