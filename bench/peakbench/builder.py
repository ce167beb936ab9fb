"""Builds a program from clean through its own Makefile, with chosen flags appended by a compiler shim.

Every build happens in the one folder where the program was configured. The finished tree is then
moved to a sibling, so that ../data still resolves and all variants have paths of one length.
"""

import fcntl
import itertools
import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from . import prepare
from .layout import SHIM, Layout
from .programs import Program
from .system import cores, fresh_folder, run, write_file

COMPILERS = ("cc", "gcc", "clang", "c++", "g++", "clang++", "gfortran")


@dataclass(frozen=True)
class Choice:
    """Flags on top of the project's own. `files` adds more for single sources, named from the project's folder."""

    flags: list[str]
    files: dict[str, list[str]] = field(default_factory=dict)
    # Programs that stand in for the project's own, such as a Clang for `gcc`.
    tools: dict[str, str] = field(default_factory=dict)


OWN = Choice([])
O2 = Choice(["-O2"])
O3 = Choice(["-O3"])
BASELINES = (OWN, O3)


class Builder:
    def __init__(self, program: Program, layout: Layout, work: Path) -> None:
        self.program = program
        self.work = fresh_folder(work)
        self._baselines = layout.baselines if program.upstream else work / "baselines"
        self.folder = prepare.unpack(program, layout, work / "build")
        self._pristine = self.folder.rename(work / "pristine")
        self._serials = itertools.count()
        # What each compiler command of the latest build cost, as `shim` writes it.
        self.times = work / "times"
        self._shims = fresh_folder(work / "shims")
        for name in COMPILERS:
            (self._shims / name).symlink_to(SHIM)

    def reset(self) -> Path:
        """Restore the configured, unbuilt sources, and return their folder."""
        shutil.copytree(self._pristine, fresh_folder(self.folder), symlinks=True, dirs_exist_ok=True)
        return self.folder

    def build(self, choice: Choice, timeout_s: float | None = None) -> Path:
        """Return the built tree. Raises BenchError if the build fails."""
        self.reset()
        file_flags = fresh_folder(self.work / "file-flags")
        for source, flags in choice.files.items():
            write_file(file_flags / (self.folder / source).resolve().relative_to("/"), " ".join(flags).encode())
        tools = fresh_folder(self.work / "tools")
        for name, program in choice.tools.items():
            (tools / name).symlink_to(shutil.which(program) or program)
        path = f"{tools}:{os.environ['PATH']}"
        env = {
            "PATH": f"{self._shims}:{path}",
            "BENCH_PATH": path,
            "BENCH_FLAGS": " ".join(choice.flags),
            "BENCH_FILE_FLAGS": str(file_flags),
            "BENCH_TIMES": str(fresh_folder(self.times)),
        }
        return self._make([], env, timeout_s)

    def baseline(self, choice: Choice) -> Path:
        """Like `build`, for one of BASELINES. An upstream program's are built once, and copied for every cell."""
        version = run(["cc", "-dumpfullversion", "-dumpversion"]).strip()
        kept = self._baselines / "_".join([self.program.name, version, *choice.flags])
        self._baselines.mkdir(parents=True, exist_ok=True)
        with open(f"{kept}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not kept.exists():
                self.build(choice).rename(kept)
        return Path(shutil.copytree(kept, self._next_tree(), symlinks=True))

    def build_with_fragment(self) -> Path:
        """Build the folder that peak has just tuned, as its user would."""
        return self._make(["-f", "peak-flags.mk"], {}, None)

    def _make(self, options: list[str], env: dict[str, str], timeout_s: float | None) -> Path:
        make = ["make", f"-j{cores()}", "-f", "Makefile", *options, *self.program.goal.split()]
        run(make, cwd=self.folder, env=env, timeout_s=timeout_s)
        return self.folder.rename(self._next_tree())

    def _next_tree(self) -> Path:
        return self.work / f"v{next(self._serials):05}"
