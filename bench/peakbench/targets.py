"""The project's targets against what was measured. All are on real programs, at five minutes on one core."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from . import markdown, programs
from .cell import Cell
from .markdown import speedup
from .results import Figure, Results, judged_as_claimed, mean_of_means
from .stats import Estimate

BUDGET_S = 300
# The share of the best recipe's speed that counts as holding its gain.
HOLDS = 0.98

# A tuner and its budget.
Column = tuple[str, int]
DEFAULT: Column = ("peak", BUDGET_S)
ALL: Column = ("peak-all", BUDGET_S)
RECIPES: Column = ("recipes", 0)
# One column's cells by program, one a seed.
Cells = dict[str, list[Cell]]
# The measured value, and whether it meets the target.
Finding = tuple[str, bool]


@dataclass(frozen=True)
class Target:
    subject: str
    wanted: str
    # The check is handed the cells of each column, for the programs that have them all.
    columns: list[Column]
    check: Callable[..., Finding]
    programs: Sequence[str] = field(default_factory=programs.mature_names)


def _mean(cells: Cells, names: Sequence[str] = (), figure: Figure = "over_O3") -> Estimate:
    mean = mean_of_means([[cell["judged"][figure] for cell in cells[name]] for name in names or cells])
    assert mean
    return mean


def _each(cells: Cells) -> list[Cell]:
    return [cell for seeds in cells.values() for cell in seeds]


def _finished(cells: Cells) -> list[Cell]:
    return [cell for cell in _each(cells) if cell["details"]]


def _speed(least: float, cells: Cells) -> Finding:
    return speedup(_mean(cells)), _mean(cells)["speedup"] >= least


def _ratio(least: float, cells: Cells, rival: Cells, figure: Figure = "over_O3") -> Finding:
    ours, theirs = _mean(cells, (), figure), _mean(rival, (), figure)
    ratio = ours["speedup"] / theirs["speedup"]
    return f"{ratio:.3f}: {speedup(ours)} against {speedup(theirs)}", ratio >= least


def _lowest_ratio(cells: Cells, rival: Cells) -> Finding:
    ratios = {name: _mean(cells, [name])["speedup"] / _mean(rival, [name])["speedup"] for name in cells}
    under = [f"{name} {ratio:.3f}" for name, ratio in ratios.items() if ratio < HOLDS]
    return ", ".join(under) or f"lowest {min(ratios.values()):.3f}", not under


def _held_s(cell: Cell, recipes: Cell) -> float:
    """When peak first rated a leader that holds the best recipe's gain on the training input; else its whole time."""
    wanted = HOLDS * recipes["details"]["over_own"]["speedup"]
    history = cell["details"].get("history", [])
    return next((best["seconds"] for best in history if best["speedup"] >= wanted), cell["seconds"] if wanted > 1 else 0)


def _time_to_hold(cells: Cells, recipes: Cells) -> Finding:
    shares = {name: _held_s(cells[name][0], recipes[name][0]) / recipes[name][0]["seconds"] for name in cells}
    mean, slowest = statistics.fmean(shares.values()), max(shares, key=lambda name: shares[name])
    return f"{mean:.2f} on average, at most {shares[slowest]:.2f} ({slowest})", mean <= 1


def _few_choices(cells: Cells) -> Finding:
    most = {name: max(map(choices, seeds)) for name, seeds in cells.items()}
    over = [f"{name} has {count}" for name, count in most.items() if count > 5]
    return "; ".join([f"{len(most) - len(over)} of {len(most)}", *over]), len(over) <= 1


def choices(cell: Cell) -> int:
    """peak lists its choices, and a lever is one however it is spelt. A peer's are its flags."""
    return len(cell["details"].get("contributions") or set(cell["flags"]).union(*cell["files"].values()))


def _none_slower(cells: Cells) -> Finding:
    over_own = [(cell["program"], cell["judged"]["over_own"]) for cell in _each(cells)]
    name, lowest = min(over_own, key=lambda pair: pair[1]["speedup"])
    return f"lowest {speedup(lowest)} ({name})", all(estimate["interval"][1] >= 1 for _, estimate in over_own)


def _claims(cells: Cells) -> Finding:
    gaps = [(100 * ((c["claimed"] or 1) - judged_as_claimed(c)["speedup"]), c["program"]) for c in _each(cells)]
    mean_gap = statistics.fmean(gap for gap, _ in gaps)
    worst_gap, worst = max(gaps, key=lambda pair: abs(pair[0]))
    return f"{mean_gap:+.1f} points on average, at worst {worst_gap:+.1f} ({worst})", abs(worst_gap) <= 2


def _overhead(cells: Cells) -> Finding:
    share = max((cell["details"]["spent"]["own_s"] / cell["seconds"] for cell in _finished(cells)), default=0)
    return f"at most {share:.1%}", share < 0.05


def _memory(cells: Cells) -> Finding:
    megabytes = max((cell["details"]["memory_kb"] for cell in _finished(cells)), default=0) / 1024
    return f"at most {megabytes:.0f} MB", megabytes < 100


FOURTEEN = programs.upstream_names()
OTHER: Figure = "other_job_over_O3"
TARGETS = [
    Target("`PEAK_ALLOW=all` over the best recipe, each program", "0.98", [ALL, RECIPES], _lowest_ratio),
    Target("`PEAK_ALLOW=all` over the best recipes, mean", "1.00", [ALL, RECIPES], partial(_ratio, 1)),
    Target("time to hold the best recipe's gain, over the recipes' time", "1.0", [ALL, RECIPES], _time_to_hold),
    Target("default settings, mean", "1.035", [DEFAULT], partial(_speed, 1.035)),
    Target("all fourteen over the best recipes", "1.03", [ALL, RECIPES], partial(_ratio, 1.03), FOURTEEN),
    Target("the same on jobs of another kind", "1.00", [ALL, RECIPES], partial(_ratio, 1, figure=OTHER), FOURTEEN),
    Target("at most five choices, default", "9 of 10", [DEFAULT], _few_choices),
    Target("at most five choices, `all`", "9 of 10", [ALL], _few_choices),
    Target("default settings over each program's own flags", "none significantly slower", [DEFAULT], _none_slower),
    Target("claimed against judged speed-up", "within 2 points", [DEFAULT], _claims),
    Target("time outside compilers and workloads", "under 5%", [DEFAULT], _overhead),
    Target("peak's own memory", "under 100 MB", [DEFAULT], _memory),
]


def _outcome(target: Target, results: Results) -> list[str]:
    """A figure on some of the programs is shown as such, and neither meets nor misses."""
    names = [name for name in target.programs if all(results.select(*column, [name]) for column in target.columns)]
    if not names:
        return [markdown.NOT_MEASURED, ""]
    columns = ({name: results.select(*column, [name]) for name in names} for column in target.columns)
    measured, holds = target.check(*columns)
    complete = len(names) == len(target.programs)
    return [measured, markdown.met(holds) if complete else f"only {len(names)} of {len(target.programs)} programs"]


def table(results: Results) -> str:
    rows = ([target.subject, target.wanted, *_outcome(target, results)] for target in TARGETS)
    return markdown.table(["The first ten programs, 5 min", "Target", "Measured", ""], rows)
