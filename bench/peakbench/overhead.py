"""What peak itself costs: on a plain make, and for each variant of a small and a large tree."""

import json
import shutil
import statistics
import time
from pathlib import Path

from . import markdown
from .layout import PEAK_MK, Layout
from .system import fresh_folder, note, read_json, run, write_file

DATA_BYTES = 5 << 30
MAKE_ROUNDS = 31
GUEST_LIMIT_MS = 10

# Each -falign flag changes the hot file's code, so every variant needs a real build.
ONLY_ALIGNMENT = "-O% -fno-% -fi% -fl% -fr% -fv% --param% -m% -fprofile-use"

HOT = """#include <stdio.h>
int main(void)
{
    unsigned x = 1;
    for (unsigned i = 0; i < 40000000; i++)
        x = x % 3 ? x * 1664525u + 1 : x / 3 + i;
    printf("%u\\n", x);
}
"""

MAKEFILE = """CFLAGS = -O2
prog: hot.o $(patsubst %.c,%.o,$(sort $(wildcard cold/*.c)))
\t$(CC) -o $@ $^
PEAK_RUN = ./prog
"""


def _project(folder: Path, sources: int) -> None:
    fresh_folder(folder)
    write_file(folder / "Makefile", MAKEFILE.encode())
    write_file(folder / "hot.c", HOT.encode())
    (folder / "cold").mkdir()
    for number in range(1, sources):
        write_file(folder / f"cold/{number}.c", f"int cold{number}(int x) {{ return x * {number}; }}\n".encode())
    with (folder / "data.bin").open("wb") as data:
        data.truncate(DATA_BYTES)


def _make_ms(folder: Path, ways: list[list[str]], stale: str | None = None) -> list[float]:
    """Median time of each way to call make, interleaved. `stale` is deleted before every call."""
    times: list[list[float]] = [[] for _ in ways]
    for _ in range(MAKE_ROUNDS):
        for way, samples in zip(ways, times):
            if stale:
                (folder / stale).unlink()
            start = time.perf_counter()
            run(["make", "-s", "-f", "Makefile", *way], cwd=folder)
            samples.append(1000 * (time.perf_counter() - start))
    return [statistics.median(samples) for samples in times]


def _variant_ms(journal: Path) -> float:
    """Wall time of a wave of builds that changed the hot file alone, for each build in it."""
    records = [json.loads(line) for line in journal.read_text().splitlines()]
    waves: list[tuple[float, int]] = []
    for before, record in zip(records, records[1:]):
        if record["kind"] == "build" and record["candidate"]["files"] and not record["candidate"]["flags"]:
            seconds, builds = waves.pop() if before["kind"] == "build" and waves else (0.0, 0)
            waves.append((seconds + record["seconds"] - before["seconds"], builds + 1))
    return 1000 * statistics.median(seconds / builds for seconds, builds in waves)


def measure(layout: Layout, sizes: list[int], budget_s: int) -> str:
    folder = layout.work / "overhead"
    rows = []
    for sources in sizes:
        note(f"{sources} sources")
        _project(folder, sources)
        settings = [f"PEAK_BUDGET={budget_s}s", "PEAK_SEARCH=random", f"PEAK_EXCLUDE={ONLY_ALIGNMENT}"]
        run(["make", "-f", "Makefile", "-f", PEAK_MK, "peak-tune", *settings], cwd=folder)
        result = read_json(folder / ".peak/result.json")
        variant_ms = _variant_ms(folder / ".peak/journal.jsonl")
        run(["make", "-s", "-j2"], cwd=folder)
        plain_ms, guest_ms = _make_ms(folder, [[], ["-f", str(PEAK_MK)]])
        (by_hand_ms,) = _make_ms(folder, [[]], stale="hot.o")
        rows.append(
            [
                str(sources),
                f"{guest_ms - plain_ms:+.1f} ms of {plain_ms:.0f}: {markdown.met(guest_ms - plain_ms < GUEST_LIMIT_MS)}",
                f"{variant_ms:.0f} ms",
                f"{by_hand_ms:.0f} ms",
                f"{variant_ms / by_hand_ms:.2f}",
                f"{100 * result['spent']['own_s'] / result['seconds']:.1f}%",
                f"{result['memory_kb'] / 1024:.0f} MB",
            ]
        )
    shutil.rmtree(folder)
    heads = ["Sources", "`peak.mk` on an idle make", "A variant", "The same rebuild by hand", "Ratio"]
    return markdown.table([*heads, "Time outside builds and runs", "peak's memory"], rows)
