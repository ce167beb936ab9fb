"""Gain against time as SVG. Every point is a figure of the judge's, never a tuner's own."""

import math
from collections.abc import Iterator
from html import escape

from .markdown import duration
from .results import Results, mean_of_means
from .stats import Estimate
from .tuners import FIXED, TUNERS

Series = dict[int, Estimate]

WIDTH, HEIGHT = 720, 400
LEFT, RIGHT, TOP, BOTTOM = 60, 580, 40, 350
INSET = 20
# Okabe and Ito's palette for colour-blind readers, and four more.
COLOURS = "#0072b2 #56b4e9 #009e73 #cc79a7 #882255 #999933 #d55e00 #e69f00 #000000 #332288 #888888".split()
SEARCHERS = [tuner for tuner in TUNERS if tuner not in FIXED]


def render(results: Results) -> str | None:
    """None if no tuner has a point that covers every program."""
    names = results.real or results.examples
    series = {tuner: points for tuner in SEARCHERS if (points := _series(results, tuner, names))}
    if not series:
        return None
    return "\n".join(_draw(series, f"Judged gain over -O3, geometric mean: {', '.join(names)}")) + "\n"


def _series(results: Results, tuner: str, names: list[str]) -> Series:
    """The longest run that has checkpoints or, without one, the final result at each budget."""
    finals = {budget_s: mean for budget_s in results.budgets_s if (mean := results.mean(tuner, budget_s, names))}
    for budget_s in reversed(finals):
        if checkpoints := _checkpoints(results, tuner, budget_s, names):
            return checkpoints | {budget_s: finals[budget_s]}
    return finals


def _checkpoints(results: Results, tuner: str, budget_s: int, names: list[str]) -> Series:
    by_program = [
        [point for cell in results.select(tuner, budget_s, [name]) for point in cell["checkpoints"]] for name in names
    ]
    series = {}
    for seconds in sorted({point["seconds"] for point in by_program[0]}):
        if mean := mean_of_means([[p["over_O3"] for p in points if p["seconds"] == seconds] for points in by_program]):
            series[seconds] = mean
    return series


def _percent(speedup: float) -> float:
    return 100 * (speedup - 1)


def _ticks(low: float, high: float) -> list[float]:
    """About six round values that enclose the range."""
    rough = max(high - low, 1) / 6
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    return [step * i for i in range(math.floor(low / step), math.floor(high / step) + 2)]


def _text(x: float, y: float, text: str, anchor: str = "start") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" dominant-baseline="middle">{escape(text)}</text>'


def _line(colour: str, width: int, *points: tuple[float, float]) -> str:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="{width}"/>'


def _draw(series: dict[str, Series], title: str) -> Iterator[str]:
    times_s = sorted({seconds for points in series.values() for seconds in points})
    gains = [_percent(end) for points in series.values() for point in points.values() for end in point["interval"]]
    ticks = _ticks(min(0, *gains), max(0, *gains))

    def x(seconds: int) -> float:
        span = math.log(times_s[-1] / times_s[0])
        return LEFT + INSET + (RIGHT - LEFT - 2 * INSET) * (math.log(seconds / times_s[0]) / span if span else 0.5)

    def y(gain: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * (gain - ticks[0]) / (ticks[-1] - ticks[0])

    size = f'width="{WIDTH}" height="{HEIGHT}"'
    yield f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    yield f'<title>{escape(title)}</title><rect {size} fill="white"/>'
    yield _text(LEFT, TOP / 2, title)
    yield _text((LEFT + RIGHT) / 2, BOTTOM + 35, "tuning time (log scale); bars are 95% intervals", "middle")
    for gain in ticks:
        yield _line("#555555" if gain == 0 else "#dddddd", 1, (LEFT, y(gain)), (RIGHT, y(gain)))
        yield _text(LEFT - 8, y(gain), f"{gain:+g}%", "end")
    for seconds in times_s:
        yield _text(x(seconds), BOTTOM + 14, duration(seconds), "middle")
    for row, (tuner, points) in enumerate(series.items()):
        colour = COLOURS[SEARCHERS.index(tuner) % len(COLOURS)]
        centres = [(x(seconds), y(_percent(point["speedup"]))) for seconds, point in points.items()]
        yield _line(colour, 2, *centres)
        for (cx, cy), point in zip(centres, points.values()):
            yield _line(colour, 1, *((cx, y(_percent(end))) for end in point["interval"]))
            yield f'<circle cx="{cx:.1f}" cy="{cy:.1f}" r="3.5" fill="{colour}"/>'
        legend_y = TOP + 10 + 20 * row
        yield _line(colour, 2, (RIGHT + 15, legend_y), (RIGHT + 35, legend_y))
        yield _text(RIGHT + 42, legend_y, tuner)
    yield "</svg>"
