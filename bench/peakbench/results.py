"""Finished cells, and the means over them that tables, targets and the plot share."""

from collections.abc import Sequence
from typing import Literal

from . import programs, stats
from .cell import Cell
from .layout import Layout
from .stats import Estimate
from .system import BenchError, read_json
from .tuners import FIXED, TUNERS

Figure = Literal["over_O3", "over_own", "solo_over_O3", "other_job_over_O3", "on_training"]


class Results:
    def __init__(self, layout: Layout, core_count: int | None) -> None:
        cells: list[Cell] = [read_json(path) for path in sorted(layout.cells.glob("*.json"))]
        # The number of cores limits a search, and makes no difference to a fixed point.
        self.cells = [cell for cell in cells if cell["tuner"] in FIXED or core_count in (None, cell["cores"])]
        if not self.cells:
            raise BenchError(f"no finished cells in {layout.cells}; run `bench/run tune` first")
        self.core_counts = sorted({cell["cores"] for cell in self.cells if cell["tuner"] not in FIXED})
        if len(self.core_counts) > 1:
            raise BenchError(f"cells with {self.core_counts} cores cannot be compared; choose with --core-count")
        present = {cell["program"] for cell in self.cells}
        self.real = [name for name in programs.upstream_names() if name in present]
        self.examples = sorted(present.difference(self.real))
        self.programs = self.real + self.examples
        self.budgets_s = sorted({cell["budget_s"] for cell in self.cells} - {0})

    def select(self, tuner: str, budget_s: int, names: Sequence[str]) -> list[Cell]:
        wanted = (tuner, 0 if tuner in FIXED else budget_s)
        return [cell for cell in self.cells if (cell["tuner"], cell["budget_s"]) == wanted and cell["program"] in names]

    def tuners(self, budget_s: int) -> list[str]:
        return [tuner for tuner in TUNERS if self.select(tuner, budget_s, self.programs)]

    def mean(self, tuner: str, budget_s: int, names: Sequence[str], figure: Figure = "over_O3") -> Estimate | None:
        """Geometric mean over seeds, then programs. None if a program is missing: partial means do not compare."""
        by_program = [[cell["judged"][figure] for cell in self.select(tuner, budget_s, [name])] for name in names]
        return mean_of_means(by_program)


def mean_of_means(by_program: list[list[Estimate]]) -> Estimate | None:
    if not by_program or not all(by_program):
        return None
    return stats.geometric_mean([stats.geometric_mean(seeds) for seeds in by_program])


def judged_as_claimed(cell: Cell) -> Estimate:
    """The judge's figure on the reference input, over the baseline that the tuner's claim is about."""
    return cell["judged"]["over_own"] if cell["claimed_over"] == "own" else cell["judged"]["over_O3"]
