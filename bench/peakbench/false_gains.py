"""How often peak reports a gain where no flag can give one."""

import shutil

from . import markdown
from .layout import PEAK_MK, WORKLOADS, Layout
from .system import cores, fresh_folder, note, read_json, run

RUNS_PER_FALSE_GAIN = 20


def measure(layout: Layout, runs: int, budget_s: int) -> str:
    improved = 0
    folder = layout.work / "false-gains"
    for seed in range(1, runs + 1):
        shutil.copytree(WORKLOADS / "placebo", fresh_folder(folder), dirs_exist_ok=True)
        settings = [f"PEAK_BUDGET={budget_s}s", f"PEAK_SEED={seed}"]
        run(["make", f"-j{cores()}", "-f", "Makefile", "-f", PEAK_MK, "peak-tune", *settings], cwd=folder)
        result = read_json(folder / ".peak/result.json")
        note(f"seed {seed}: {result['verdict']} after {result['variants']} variants")
        improved += result["verdict"] == "improved"
    shutil.rmtree(folder)
    row = [str(runs), markdown.duration(budget_s), str(improved), markdown.met(improved * RUNS_PER_FALSE_GAIN <= runs)]
    return markdown.table(["Runs", "Budget", 'False "improved"', f"at most 1 in {RUNS_PER_FALSE_GAIN}"], [row])
