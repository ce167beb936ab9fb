"""Where the benchmark finds the repository's files and keeps its own."""

from dataclasses import dataclass
from pathlib import Path

BENCH = Path(__file__).resolve().parents[1]
REPO = BENCH.parent
PEAK_MK = REPO / "peak.mk"
PEAK_TIME = REPO / "build/bin/peak-time"
SHIM = BENCH / "shim"
WORKLOADS = BENCH / "workloads"


@dataclass(frozen=True)
class Layout:
    """Everything downloaded or generated. Prepared programs sit directly under the root."""

    root: Path

    @property
    def downloads(self) -> Path:
        return self.root / "downloads"

    @property
    def data(self) -> Path:
        return self.root / "data"

    @property
    def baselines(self) -> Path:
        return self.root / "baselines"

    @property
    def work(self) -> Path:
        return self.root / "work"

    @property
    def cells(self) -> Path:
        return self.root / "cells"
