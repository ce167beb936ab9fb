"""Fetches upstream tarballs through apt, with private state, so that root is not needed."""

import fcntl
import platform
from pathlib import Path

from .system import BenchError, note, run


def tarball(package: str, downloads: Path, release: str | None = None) -> Path:
    """The upstream tarball of a source package in the machine's Debian release or another, downloaded on first use."""
    downloads = downloads / release if release else downloads
    downloads.mkdir(parents=True, exist_ok=True)
    pattern = f"{package}_*.orig.tar.?z"
    # Cells that run side by side share this folder.
    with open(downloads / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # apt fetches in place, so the file alone does not show that a download finished.
        finished = downloads / f"{package}.done"
        if not finished.exists():
            note(f"downloading {package}")
            apt_get = ["apt-get", "-q", "-c", str(_configure_apt(downloads / "apt", release))]
            run([*apt_get, "update"])
            run([*apt_get, "source", "--download-only", "--tar-only", package], cwd=downloads)
            finished.touch()
    return max(downloads.glob(pattern))


def _configure_apt(state: Path, release: str | None) -> Path:
    for folder in ("lists/partial", "cache", "sources.list.d"):
        (state / folder).mkdir(parents=True, exist_ok=True)
    (state / "sources.list").write_text("".join(_source_entries(release)))
    config = state / "apt.conf"
    # The machine's update hooks act on the machine's own caches.
    config.write_text(
        f'Dir::State::Lists "{state}/lists";\n'
        f'Dir::Cache "{state}/cache";\n'
        f'Dir::Etc::SourceList "{state}/sources.list";\n'
        f'Dir::Etc::SourceParts "{state}/sources.list.d";\n'
        "#clear APT::Update::Post-Invoke;\n"
        "#clear APT::Update::Post-Invoke-Success;\n"
    )
    return config


def _source_entries(other: str | None) -> list[str]:
    """A deb-src line for each archive from which the machine installs its own release."""
    release = platform.freedesktop_os_release()["VERSION_CODENAME"]
    wanted = ["Created-By: Packages", f"Release: {release}", "Component: main"]
    archives = run(["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)", *wanted]).split()
    if not archives:
        raise BenchError(f"apt has no `deb` entry for {release} main; add one to get the programs' sources")
    return [f"deb-src {archive} {other or release} main\n" for archive in sorted(set(archives))]
