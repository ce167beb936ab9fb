"""How far one binary seems to differ from itself, on a shared core and back to back."""

import shutil
import statistics

from . import markdown, programs
from .builder import OWN, Builder
from .layout import Layout
from .system import BenchError
from .timing import Expectation, log_ratios, time_runs

MAX_DEVIATION = 0.02
MAX_SHARE_OF_SOLO = 0.25


def measure(names: list[str], layout: Layout, pairs: int) -> str:
    rows = []
    for name in names:
        builder = Builder(programs.find(name), layout, layout.work / f"noise_{name}")
        tree = builder.build(OWN)
        work = Expectation(builder.program.train.command, tree)
        deviations = []
        for shared in (False, True):
            first, second = time_runs(work.command, [tree, tree], pairs, work.timeout_s, shared)
            if not work.met_by(first + second):
                raise BenchError(f"`{work.command}` changed its output between runs in {tree}")
            deviations.append(statistics.stdev(log_ratios(first, second, shared)))
        shutil.rmtree(builder.work)
        rows.append(_row(name, *deviations))
    targets = [f"at most {MAX_DEVIATION:.0%}", f"at most {MAX_SHARE_OF_SOLO} of back to back"]
    return markdown.table(
        [f"Deviation of a pair's ratio, {pairs} pairs", "back to back", "shared core", *targets], rows
    )


def _row(name: str, solo: float, shared: float) -> list[str]:
    share = f"{markdown.met(shared <= MAX_SHARE_OF_SOLO * solo)} ({shared / solo:.2f})"
    return [name, f"{solo:.2%}", f"{shared:.2%}", markdown.met(shared <= MAX_DEVIATION), share]
