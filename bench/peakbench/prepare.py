"""Turns a program into a folder that is ready for `make`, with its inputs in ../data."""

import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from . import download
from .layout import WORKLOADS, Layout
from .programs import EXAMPLES, Program, Workload
from .system import fresh_folder, run, write_file

SETTINGS = "peak.settings.mk"
LONG_SETTINGS = "peak.long.mk"


def prepare(program: Program, layout: Layout, long: bool) -> Path:
    """Set the program up for use by hand, replacing any earlier copy."""
    folder = unpack(program, layout, layout.root / program.name)
    write_settings(folder / SETTINGS, program.goal, program.train, program.ref)
    if long:
        generate_inputs([program.long], layout)
        write_settings(folder / LONG_SETTINGS, program.goal, program.long, program.ref)
    return folder


def unpack(program: Program, layout: Layout, folder: Path, release: str | None = None) -> Path:
    """Put clean sources in `folder`. They are configured there, because configure records absolute paths."""
    fresh_folder(folder)
    if program.upstream:
        archive = download.tarball(program.name, layout.downloads, release)
        run(["tar", "--extract", "--no-same-owner", "--strip-components=1", "--file", archive], cwd=folder)
    else:
        _copy_example(EXAMPLES / program.name, folder)
    if program.makefile:
        shutil.copy(WORKLOADS / program.makefile, folder / "Makefile")
    if program.configure:
        run(program.configure, cwd=folder)
    if (folder / "makefile").exists():
        # One command line, `make -f Makefile ...`, then serves every program.
        (folder / "Makefile").symlink_to("makefile")
    generate_inputs([program.train, program.ref, program.other], layout)
    if not (folder.parent / "data").exists():
        (folder.parent / "data").symlink_to(layout.data)
    return folder


def _copy_example(source: Path, folder: Path) -> None:
    shutil.copytree(source, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".peak", "peak-*"))
    # The benchmark names peak.mk and the fragment with -f, as it must for the upstream programs.
    makefile = folder / "Makefile"
    makefile.write_text(re.sub(r"(?m)^-?include .*\bpeak(-flags)?\.mk\b.*\n", "", makefile.read_text()))
    run(["make", "clean"], cwd=folder)


def generate_inputs(workloads: Iterable[Workload], layout: Layout) -> None:
    layout.data.mkdir(parents=True, exist_ok=True)
    for workload in workloads:
        for name, make in workload.inputs.items():
            if not (layout.data / name).exists():
                write_file(layout.data / name, make())


def write_settings(path: Path, goal: str, train: Workload, ref: Workload | None) -> None:
    """PEAK_REF is always assigned, so that None also hides the one in an example's Makefile."""
    values = {"PEAK_GOAL": goal, "PEAK_RUN": train.command, "PEAK_REF": ref.command if ref else ""}
    escapes = str.maketrans({"$": "$$", "#": r"\#"})
    path.write_text("".join(f"{name} = {value.translate(escapes)}\n" for name, value in values.items()))
