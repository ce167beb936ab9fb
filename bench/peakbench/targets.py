"""The project's targets against what was measured. All are on the ten real programs, at five minutes on one core."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from . import markdown, programs
from .cell import Cell
from .markdown import speedup
from .results import Results, judged_as_claimed, mean_of_means
from .stats import Estimate

BUDGET_S = 300
QUICK_BUDGET_S = 120

# A tuner and its budget.
Column = tuple[str, int]
DEFAULT: Column = ("peak", BUDGET_S)
ALL: Column = ("peak-all", BUDGET_S)
RECIPES: Column = ("recipes", 0)
RELEASED: Column = ("released", BUDGET_S)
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
    programs: Sequence[str] = field(default_factory=programs.upstream_names)


def _mean(cells: Cells, names: Sequence[str] = ()) -> Estimate:
    mean = mean_of_means([[cell["judged"]["over_O3"] for cell in cells[name]] for name in names or cells])
    assert mean
    return mean


def _each(cells: Cells) -> list[Cell]:
    return [cell for seeds in cells.values() for cell in seeds]


def _finished(cells: Cells) -> list[Cell]:
    return [cell for cell in _each(cells) if cell["details"]]


def _speed(least: float, cells: Cells) -> Finding:
    return speedup(_mean(cells)), _mean(cells)["speedup"] >= least


def _ratio(least: float, cells: Cells, rival: Cells) -> Finding:
    ours, theirs = _mean(cells), _mean(rival)
    ratio = ours["speedup"] / theirs["speedup"]
    return f"{ratio:.3f}: {speedup(ours)} against {speedup(theirs)}", ratio >= least


def _lowest_ratio(cells: Cells, rival: Cells) -> Finding:
    ratios = {name: _mean(cells, [name])["speedup"] / _mean(rival, [name])["speedup"] for name in cells}
    under = [f"{name} {ratio:.3f}" for name, ratio in ratios.items() if ratio < 0.99]
    return ", ".join(under) or f"lowest {min(ratios.values()):.3f}", not under


def _variants(cells: Cells, released: Cells) -> Finding:
    counts = {
        name: [statistics.fmean(cell["variants"] for cell in side[name]) for side in (cells, released)]
        for name in cells
    }
    shown = ", ".join(f"{name} {ours:.0f} against {theirs:.0f}" for name, (ours, theirs) in counts.items())
    return shown, all(ours >= max(1, 3 * theirs) for ours, theirs in counts.values())


def _search_share(cells: Cells) -> Finding:
    shares = [(cell["details"].get("search_s", 0) / cell["budget_s"], cell["program"]) for cell in _each(cells)]
    mean, (lowest, name) = statistics.fmean(share for share, _ in shares), min(shares)
    return f"{mean:.0%} on average, lowest {lowest:.0%} ({name})", mean >= 0.65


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


TARGETS = [
    Target("`PEAK_ALLOW=all`, mean", "1.18", [ALL], partial(_speed, 1.18)),
    Target("`PEAK_ALLOW=all` over the best recipes, mean", "1.03", [ALL, RECIPES], partial(_ratio, 1.03)),
    Target("`PEAK_ALLOW=all` over the best recipe, each program", "0.99", [ALL, RECIPES], _lowest_ratio),
    Target("default settings, mean", "1.05", [DEFAULT], partial(_speed, 1.05)),
    Target("variants rated, against the release", "3 times", [DEFAULT, RELEASED], _variants, ["lua5.4", "lz4"]),
    Target("share of the budget spent searching, default", "65%", [DEFAULT], _search_share),
    Target("share of the budget spent searching, `all`", "65%", [ALL], _search_share),
    Target("2 minutes over the release's 5", "1.00", [("peak", QUICK_BUDGET_S), RELEASED], partial(_ratio, 1)),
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
    return markdown.table(["Ten real programs, 5 min", "Target", "Measured", ""], rows)
