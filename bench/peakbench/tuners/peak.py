"""Runs peak as a user would, through make."""

import time
from pathlib import Path
from typing import Any

from ..builder import Choice
from ..layout import PEAK_MK
from ..prepare import SETTINGS, write_settings
from ..programs import Workload
from ..system import cores, read_json, run
from .task import Incumbent, Outcome, Task


def make(task: Task, target: str, *settings: str) -> Path:
    """Run a peak target on clean sources and return peak's work folder. The reference input stays hidden."""
    folder = task.builder.reset()
    write_settings(folder / SETTINGS, task.builder.program.goal, Workload(task.training.command), None)
    makefiles: list[str | Path] = ["-f", "Makefile", "-f", SETTINGS, "-f", PEAK_MK]
    run(["make", f"-j{cores()}", *makefiles, target, *settings], cwd=folder, log=task.log)
    return folder / ".peak"


def tune(task: Task, search: str = "auto", allow: str = "") -> Outcome:
    settings = [f"PEAK_BUDGET={task.budget_s}s", f"PEAK_SEED={task.seed}", f"PEAK_SEARCH={search}"]
    start = time.monotonic()
    result = read_json(make(task, "peak-tune", *settings, f"PEAK_ALLOW={allow}") / "result.json")
    return Outcome(
        winner=_choice(result),
        seconds=time.monotonic() - start,
        variants=result["variants"],
        # Any other verdict delivers the project's own flags, whatever the last candidate measured.
        claimed=result["speedup"] if result["verdict"] == "improved" else 1,
        claimed_over="own",
        history=[Incumbent(best["seconds"], _choice(best)) for best in result["history"]],
        history_buildable="pgo" not in allow.split(),
        as_fragment=True,
        details=result,
    )


def _choice(record: dict[str, Any]) -> Choice:
    # Lua has one empty table for both, so an empty map may arrive as [].
    return Choice(list(record["flags"]), dict(record["files"]))
