"""What peak itself costs: on a plain make, and for each variant of a small and a large tree."""

import json
import shutil
import statistics
import time
from pathlib import Path

from . import markdown
from .layout import BENCH, PEAK_MK, Layout
from .system import fresh_folder, note, run, write_file

DATA_BYTES = 5 << 30
MAKE_ROUNDS = 31
GUEST_LIMIT_MS = 10

HOT = """#include <stdio.h>
#ifdef VARIANT
const volatile int variant = VARIANT;
#endif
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


def measure(layout: Layout, sizes: list[int]) -> str:
    folder = layout.work / "overhead"
    rows = []
    for sources in sizes:
        note(f"{sources} sources")
        _project(folder, sources)
        settings = ["PEAK_BUDGET=1h", "PEAK_TIMING=shared", f"LUA_INIT_5_4=@{BENCH / 'variants.lua'}"]
        variant = json.loads(run(["make", "-s", "-f", "Makefile", "-f", PEAK_MK, "peak-tune", *settings], cwd=folder))
        run(["make", "-s", "-j2"], cwd=folder)
        plain_ms, guest_ms = _make_ms(folder, [[], ["-f", str(PEAK_MK)]])
        (by_hand_ms,) = _make_ms(folder, [[]], stale="hot.o")
        rows.append(
            [
                str(sources),
                f"{guest_ms - plain_ms:+.1f} ms of {plain_ms:.0f}: {markdown.met(guest_ms - plain_ms < GUEST_LIMIT_MS)}",
                f"{1000 * variant['build_s']:.0f} ms",
                f"{by_hand_ms:.0f} ms",
                f"{1000 * (variant['build_s'] + variant['rate_s']):.0f} ms",
            ]
        )
    shutil.rmtree(folder)
    heads = ["Sources", "`peak.mk` on an idle make", "Building a variant", "The same rebuild by hand"]
    return markdown.table([*heads, "Building it and timing one pair"], rows)
