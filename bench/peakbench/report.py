"""The benchmark's Markdown tables."""

import statistics
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from . import markdown, targets
from .cell import Cell
from .markdown import NOT_MEASURED, duration, speedup
from .results import Figure, Results, judged_as_claimed
from .tuners import FIXED
from .tuners.recipes import RECIPES

FIGURES: dict[Figure, str] = {
    "over_O3": "Speed over `-O3`",
    "over_own": "Speed over the project's own flags",
    "solo_over_O3": "Speed over `-O3` in solo runs",
    "other_job_over_O3": "Speed over `-O3` on a job of another kind",
}
FAILED_MARK = " †"


def render(results: Results) -> str:
    return "\n\n".join(_blocks(results)) + "\n"


def _blocks(results: Results) -> Iterator[str]:
    yield _setting(results)
    yield "## Targets"
    yield targets.table(results)
    for budget_s in reversed(results.budgets_s or [0]):
        yield f"## Budget: {duration(budget_s)}" if budget_s else "## Without a search"
        for figure, title in FIGURES.items():
            yield f"### {title}"
            yield _speed_table(results, budget_s, figure)
        if budget_s:
            yield from _search_tables(results, budget_s)
    if results.select("recipes", 0, results.programs):
        yield "## The recipes on the training input, over `-O3`"
        yield _recipe_table(results)
    if any(cell["judged"]["status"] != "ok" for cell in results.cells):
        yield f"{FAILED_MARK.strip()} Wrong output, a failed build or a tuner that stopped, counted as the project's own flags."


def _setting(results: Results) -> str:
    def listed(values: Iterable[object]) -> str:
        return ", ".join(sorted({str(value) for value in values})) or "none"

    cells = results.cells
    return (
        f"CPU: {listed(c['cpu'] for c in cells)}. Cores for each search: {listed(results.core_counts)}. "
        f"Compiler: {listed(c['compiler'] for c in cells)}. Seeds: {listed(c['seed'] for c in cells)}. "
        f"Commits: {listed(c['commit'] for c in cells)}.\n"
        "Figures are the judge's, on the reference input; ± is half the 95% interval of its timing."
    )


def _groups(results: Results) -> list[tuple[str, list[str]]]:
    """A row for each program, then one for each geometric mean."""
    rows = [(name, [name]) for name in results.programs]
    for label, names in (("real programs", results.real), ("examples", results.examples)):
        if len(names) > 1:
            rows.append((f"**mean of {len(names)} {label}**", names))
    return rows


def _speed_table(results: Results, budget_s: int, figure: Figure) -> str:
    def entry(tuner: str, names: list[str]) -> str:
        failed = any(cell["judged"]["status"] != "ok" for cell in results.select(tuner, budget_s, names))
        return speedup(results.mean(tuner, budget_s, names, figure)) + (FAILED_MARK if failed else "")

    tuners = results.tuners(budget_s)
    rows = ([label, *(entry(tuner, names) for tuner in tuners)] for label, names in _groups(results))
    return markdown.table(["", *tuners], rows)


def _recipe_table(results: Results) -> str:
    def entry(details: dict[str, Any], name: str) -> str:
        shown = speedup(details["gains"][name]) if name in details["gains"] else "fails"
        return f"**{shown}**" if name == details["best"] else shown

    cells = results.select("recipes", 0, results.programs)
    rows = ([cell["program"], *(entry(cell["details"], name) for name in RECIPES)] for cell in cells)
    return markdown.table(["", *RECIPES], rows)


def _search_tables(results: Results, budget_s: int) -> Iterator[str]:
    searchers = [tuner for tuner in results.tuners(budget_s) if tuner not in FIXED]

    def by_program(describe: Callable[[list[Cell]], str]) -> str:
        def entry(tuner: str, name: str) -> str:
            cells = results.select(tuner, budget_s, [name])
            return describe(cells) if cells else NOT_MEASURED

        rows = ([name, *(entry(tuner, name) for tuner in searchers)] for name in results.programs)
        return markdown.table(["", *searchers], rows)

    yield "### Claimed against judged"
    yield (
        "Claimed / judged on the training input / judged on the reference input.\n"
        "peak's claims are over the project's own flags, and the peers' are over `-O3`."
    )
    yield by_program(_claim)
    yield "### Choices delivered"
    yield by_program(lambda cells: f"{statistics.fmean(map(targets.choices, cells)):.3g}")
    yield "### Variants tried, and seconds used"
    yield by_program(_effort)
    if "peak-on-ref" in searchers:
        yield "### Tuning on the training input against tuning on the reference"
        rows = (
            [label, *(speedup(results.mean(tuner, budget_s, names)) for tuner in ("peak", "peak-on-ref"))]
            for label, names in _groups(results)
        )
        yield markdown.table(["Speed over `-O3` on the reference", "tuned on training", "tuned on reference"], rows)


def _claim(cells: list[Cell]) -> str:
    figures = [
        (cell["claimed"], cell["judged"]["on_training"]["speedup"], judged_as_claimed(cell)["speedup"])
        for cell in cells
        if cell["claimed"]
    ]
    return " / ".join(f"{statistics.geometric_mean(seeds):.3f}" for seeds in zip(*figures)) or "no claim"


def _effort(cells: list[Cell]) -> str:
    variants = statistics.fmean(cell["variants"] for cell in cells)
    return f"{variants:.0f} in {statistics.fmean(cell['seconds'] for cell in cells):.0f} s"
