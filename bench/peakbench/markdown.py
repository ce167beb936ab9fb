"""Formatting that the benchmarks' reports share."""

from collections.abc import Iterable, Sequence

from .stats import Estimate

NOT_MEASURED = "not measured"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def speedup(estimate: Estimate | None) -> str:
    if estimate is None:
        return NOT_MEASURED
    low, high = estimate["interval"]
    return f"{estimate['speedup']:.3f} ±{(high - low) / 2:.3f}"


def duration(seconds: int) -> str:
    return f"{seconds // 60} min" if seconds % 60 == 0 else f"{seconds} s"


def met(holds: bool) -> str:
    return "met" if holds else "missed"
