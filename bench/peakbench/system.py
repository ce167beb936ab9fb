"""Commands and files. No command outlives its call, and no file is seen half written."""

import contextlib
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

# A calling make exports these; they would change the builds under test or lend them its jobserver.
INHERITED = ("MAKEFLAGS", "MFLAGS", "MAKELEVEL", "MAKEFILES", "CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS")
GRACE_S = 2


class BenchError(Exception):
    """An expected failure, worded for the user."""


def note(message: str) -> None:
    print(f"bench: {message}", file=sys.stderr, flush=True)


def cores() -> int:
    return len(os.sched_getaffinity(0))


@contextlib.contextmanager
def spawn(
    argv: Sequence[str | Path],
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stderr: int = subprocess.PIPE,
) -> Iterator["subprocess.Popen[str]"]:
    """Start a command on pipes, and end it and its children on leaving the block."""
    clean = {k: v for k, v in os.environ.items() if k not in INHERITED and not k.startswith("PEAK_")}
    with subprocess.Popen(
        argv,
        cwd=cwd,
        env={**clean, **(env or {})},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=stderr,
        text=True,
        errors="replace",
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            _end_group(process)


def run(
    argv: Sequence[str | Path],
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    timeout_s: float | None = None,
    log: Path | None = None,
) -> str:
    """Return the command's stdout. Raises BenchError if it fails or outlasts the timeout."""
    shown = shlex.join(map(str, argv))
    with spawn(argv, cwd, env) as process:
        try:
            out, err = process.communicate(timeout=timeout_s)
        except subprocess.TimeoutExpired:
            raise BenchError(f"`{shown}` timed out") from None
    if log:
        log.write_text(err + out)
    if process.returncode != 0:
        tail = "\n".join((err or out).splitlines()[-15:])
        raise BenchError(f"`{shown}` failed with status {process.returncode} in {cwd or '.'}:\n{tail}")
    return out


def _end_group(process: "subprocess.Popen[str]") -> None:
    # SIGTERM comes first so that peak and peak-time can end the groups that they started.
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGTERM)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(GRACE_S)
        os.killpg(process.pid, signal.SIGKILL)


def fresh_folder(path: Path) -> Path:
    if path.exists():
        shutil.rmtree(path)
    path.mkdir(parents=True)
    return path


def write_file(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.{os.getpid()}.part")
    partial.write_bytes(content)
    partial.replace(path)


def write_json(path: Path, value: object) -> None:
    write_file(path, (json.dumps(value, indent=1) + "\n").encode())


def read_json(path: Path) -> Any:
    return json.loads(path.read_text())
