"""Runs peak as a user would, through make."""

import shutil
import time
from pathlib import Path
from typing import Any

from ..builder import OWN, Choice
from ..prepare import SETTINGS, write_settings
from ..programs import Workload
from ..system import BenchError, cores, note, read_json, run
from .task import Incumbent, Outcome, Task


def make(task: Task, target: str, *settings: str) -> Path:
    """Run a peak target on clean sources and return peak's work folder. The reference input stays hidden."""
    folder = task.builder.reset()
    write_settings(folder / SETTINGS, task.builder.program.goal, Workload(task.training.command), None)
    makefiles: list[str | Path] = ["-f", "Makefile", "-f", SETTINGS, "-f", task.checkout / "peak.mk"]
    run(["make", f"-j{cores()}", *makefiles, target, *settings], cwd=folder, log=task.log)
    return folder / ".peak"


def tune(task: Task, search: str = "auto", allow: str = "") -> Outcome:
    settings = [f"PEAK_BUDGET={task.budget_s}s", f"PEAK_SEED={task.seed}", f"PEAK_SEARCH={search}"]
    start = time.monotonic()
    try:
        work = make(task, "peak-tune", *settings, f"PEAK_ALLOW={allow}")
    except BenchError as error:
        note(str(error))
        return Outcome(OWN, seconds=time.monotonic() - start, claimed_over="own", stopped=True)
    seconds = time.monotonic() - start
    result = read_json(work / "result.json")
    shutil.copy(work / "journal.jsonl", task.log.with_suffix(".jsonl"))
    # Any other verdict delivers the project's own flags, whatever the last candidate measured.
    improved = result["verdict"] == "improved"
    return Outcome(
        winner=_choice(result),
        seconds=seconds,
        variants=result["variants"],
        claimed=result["speedup"] if improved else 1,
        claimed_over="own",
        history=[Incumbent(best["seconds"], _choice(best)) for best in result["history"]],
        history_buildable=not allow,
        as_fragment=improved,
        details=result,
    )


def _choice(record: dict[str, Any]) -> Choice:
    # Lua has one empty table for both, so an empty map may arrive as [].
    return Choice(list(record["flags"]), dict(record["files"]))
