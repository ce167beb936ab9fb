"""The programs under test and their workloads, as data."""

import bz2
import gzip
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

from . import cnf, corpus, molecules, scenes, scripts
from .layout import REPO, WORKLOADS
from .system import run

KB = 1000
MB = 1000 * KB
EXAMPLES = REPO / "examples"
EXAMPLE_LONG_REPEATS = 40


@dataclass(frozen=True)
class Workload:
    """A shell command, run from the project's folder, and a maker for each file that it reads in ../data."""

    command: str
    inputs: Mapping[str, Callable[[], bytes]] = field(default_factory=dict)


@dataclass(frozen=True)
class Program:
    name: str
    goal: str
    train: Workload
    ref: Workload
    long: Workload
    # A job of another kind than `train`, on which a result is judged too.
    other: Workload
    # A Debian source package of the same name; otherwise a folder in examples/.
    upstream: bool = True
    configure: tuple[str, ...] = ()
    # A file in workloads/ that becomes the Makefile.
    makefile: str | None = None


def _compress(command: str, size: int, seed: int) -> Workload:
    name = f"corpus-{seed}-{size}.bin"
    return Workload(f"{command} ../data/{name}", {name: partial(corpus.generate, size, seed)})


def _compressor(
    name: str, goal: str, options: str, sizes: tuple[int, int, int], other: Workload, *configure: str
) -> Program:
    train, ref, long = (_compress(f"./{name} {options}", size, seed) for seed, size in enumerate(sizes, 1))
    return Program(name, goal, train, ref, long, other, configure=configure)


def _reading(command: str, name: str, make: Callable[[], bytes]) -> Workload:
    """A command that ends with its one input file."""
    return Workload(f"{command}../data/{name}", {name: make})


def _expand(command: str, suffix: str, compress: Callable[[bytes], bytes], size: int) -> Workload:
    return _reading(f"{command} ", f"corpus-4-{size}.{suffix}", lambda: compress(corpus.generate(size, 4)))


def _refute(solver: str) -> Workload:
    return _reading(f"{solver} ", "uniform-1-210.cnf", partial(cnf.uniform, 210, 1))


def _factorise(solver: str, bits: int, seed: int) -> Workload:
    name = f"factor-{seed}-{bits}.cnf"
    return Workload(f"{solver} ../data/{name}", {name: partial(cnf.generate, bits, seed)})


def _script(seed: int, rounds: int, jobs: str) -> Workload:
    command = f"src/lua ../data/jobs.lua {seed} {rounds} {jobs}"
    return Workload(command, {"jobs.lua": (WORKLOADS / "jobs.lua").read_bytes})


def _sums(digits: int, rounds: int, seed: int, unseen: bool) -> Workload:
    name = f"sums-{seed}-{digits}-{rounds}.bc"
    return Workload(f"bc/bc -lq ../data/{name}", {name: partial(scripts.sums, digits, rounds, seed, unseen)})


def _queries(rows: int, seed: int, unseen: bool) -> Workload:
    name = f"shop-{seed}-{rows}.sql"
    command = f"./sqlite3 -bail -init /dev/null <../data/{name}"
    return Workload(command, {name: partial(scripts.queries, rows, seed, unseen)})


def _render(size: int, seed: int, repeats: int = 1) -> Workload:
    name = f"document-{seed}-{size}.md"
    command = f"./cmark --smart ../data/{name}"
    return Workload("; ".join([command] * repeats), {name: partial(corpus.markdown, size, seed)})


def _indent(options: str, size: int, seed: int) -> Workload:
    command = f"build/gcc/bin/astyle --options=none {options} <"
    return _reading(command, f"code-{seed}-{size}.c", partial(corpus.source_code, size, seed))


def _spell(options: str, words: int, seed: int) -> Workload:
    name = f"inflected-{seed}-{words}.txt"
    inputs = {"words.aff": lambda: corpus.AFFIXES, "words.dic": corpus.dictionary}
    command = f"src/tools/hunspell -d ../data/words {options} ../data/{name}"
    return Workload(command, {**inputs, name: partial(corpus.inflected, words, seed)})


def _draw(atoms: int, tiles: int, seed: int) -> Workload:
    name = f"molecule-{seed}-{atoms}-{tiles}.r3d"
    return _reading("./render -avs <", name, partial(scenes.molecule, atoms, tiles, seed))


def _filter(arguments: str, count: int, seed: int) -> Workload:
    return _reading(f"./jq -c {arguments} ", f"records-{seed}-{count}.json", partial(corpus.records, count, seed))


DEAREST = "-s 'map(select(.cents > 8900)) | group_by(.item) | map([.[0].item, length])'"

# Sizes aim at 0.2 s for training, 0.4 s for reference and over 10 s for the long workload.
MATURE = (
    _compressor(
        "bzip2", "bzip2", "-9 -c", (2400 * KB, 4800 * KB, 120 * MB), _expand("./bzip2 -dc", "bz2", bz2.compress, 6 * MB)
    ),
    # Only `all` descends into lib/, which the program links.
    _compressor(
        "gzip",
        "all",
        "-9 -n -c",
        (2000 * KB, 4000 * KB, 140 * MB),
        _expand("./gzip -dc", "gz", partial(gzip.compress, mtime=0), 32 * MB),
        "./configure",
    ),
    Program(
        "lua5.4",
        "linux",
        train=_script(1, 6, "words serialise routes particles pipeline"),
        # Two jobs are absent from training, as some of a user's scripts would be.
        ref=_script(2, 10, "words serialise routes formulas diff"),
        long=_script(3, 300, "words serialise routes particles pipeline formulas diff"),
        other=_script(4, 16, "formulas diff"),
    ),
    # The fast level is another algorithm than -9.
    _compressor("lz4", "lz4", "-9 -c", (6 * MB, 12 * MB, 450 * MB), _compress("./lz4 -1 -c", 64 * MB, 4)),
    # A solver's time swings widely from one instance to the next, so the seeds were chosen for their length.
    Program(
        "picosat",
        "picosat",
        train=_factorise("./picosat", 14, 1),
        ref=_factorise("./picosat", 15, 7),
        long=_factorise("./picosat", 20, 3),
        other=_refute("./picosat"),
        configure=("./configure.sh",),
    ),
    # It only compresses. With one iteration, splitting into blocks takes the place of the search for matches.
    _compressor(
        "zopfli",
        "zopfli",
        "--i5 -c",
        (40 * KB, 150 * KB, 10_500 * KB),
        _reading("./zopfli --i1 --zlib -c ", "records-4-3000.json", partial(corpus.records, 3000, 4)),
    ),
    Program(
        "bc",
        "all",
        train=_sums(250, 2, 1, unseen=False),
        ref=_sums(280, 2, 2, unseen=True),
        long=_sums(600, 32, 3, unseen=True),
        other=_reading("bc/bc -q ", "counting.bc", lambda: scripts.COUNTING),
        configure=("./configure",),
    ),
    Program(
        "sqlite3",
        "sqlite3",
        train=_queries(45_000, 1, unseen=False),
        ref=_queries(60_000, 2, unseen=True),
        long=_queries(3_000_000, 3, unseen=True),
        other=_reading("./sqlite3 -bail -init /dev/null <", "walking.sql", lambda: scripts.WALKING),
        # The generated sources are made once, as in a release.
        configure=("make", *"sqlite3.h shell.c parse.c opcodes.c keywordhash.h fts5.c".split()),
        makefile="sqlite3.mk",
    ),
    Program(
        "cmark",
        "cmark",
        train=_render(2 * MB, 1),
        ref=_render(4 * MB, 2),
        long=_render(16 * MB, 3, repeats=10),
        other=_reading("./cmark -t commonmark --width 60 ", "document-4.md", partial(corpus.markdown, 3 * MB, 4)),
        makefile="cmark.mk",
    ),
    Program(
        "cadical",
        "cadical",
        train=_factorise("build/cadical -q", 14, 1),
        ref=_factorise("build/cadical -q", 15, 7),
        long=_factorise("build/cadical -q", 20, 3),
        other=_refute("build/cadical -q"),
        configure=("./configure",),
    ),
)

# Two in C++, one in Fortran, and one whose heap holds 300 MB.
WIDER = (
    Program(
        "astyle",
        "astyle",
        train=_indent("--style=allman", 400 * KB, 1),
        ref=_indent("--style=allman", 800 * KB, 2),
        long=_indent("--style=allman", 40 * MB, 3),
        other=_indent("--mode=java --style=lisp --pad-paren --add-braces --max-code-length=50", 600 * KB, 4),
        makefile="astyle.mk",
    ),
    Program(
        "hunspell",
        "all",
        train=_spell("-l", 150_000, 1),
        ref=_spell("-l", 300_000, 2),
        long=_spell("-l", 15_000_000, 3),
        # It suggests corrections.
        other=_spell("-a", 300, 4),
        configure=("./configure", "--disable-shared", "--disable-nls"),
    ),
    Program(
        "raster3d",
        "render",
        train=_draw(1500, 60, 1),
        ref=_draw(2500, 80, 2),
        long=_draw(90_000, 160, 3),
        other=_reading("./render -avs <", "sheets.r3d", partial(scenes.sheets, 40, 64)),
        configure=("sh", "-c", "make linux && sed -i -E '/^ *(T|GD)(LIBS|DEFS) *=/d' Makefile.incl"),
    ),
    Program(
        "jq",
        "all",
        train=_filter(DEAREST, 600_000, 1),
        ref=_filter(DEAREST, 700_000, 2),
        long=_filter(DEAREST, 8_000_000, 3),
        # It streams, and so needs hardly any heap.
        other=_filter("""'.item |= (split("_") | reverse | join("-") | ascii_upcase)'""", 10_000, 4),
        configure=(
            "sh",
            "-c",
            "autoreconf -i && ./configure --disable-shared --disable-docs --disable-maintainer-mode --without-oniguruma",
        ),
    ),
)
UPSTREAM = MATURE + WIDER


def _python(seed: int, rounds: int, jobs: str) -> Workload:
    command = f"PYTHONHASHSEED=1 ./python -B -S ../data/jobs.py {seed} {rounds} {jobs}"
    return Workload(command, {"jobs.py": (WORKLOADS / "jobs.py").read_bytes})


# Too dear to build for the comparison of tuners. bench/large tunes it, with no goal.
LARGE = Program(
    "python3.11",
    "",
    train=_python(1, 16, "words routes"),
    ref=_python(2, 16, "words routes formulas"),
    long=_python(3, 600, "words routes formulas"),
    other=_python(4, 16, "formulas"),
    configure=("./configure",),
)


def _relax(atoms: int, seed: int) -> Workload:
    name = f"polyether-{seed}-{atoms}.dat"
    return Workload(f"FOR005=../data/{name} fortran/mopac7", {name: partial(molecules.polyether, atoms, seed)})


def _scan(count: int, seed: int) -> Workload:
    command = "src/hmmsearch tutorial/rrm.hmm "
    return _reading(command, f"proteins-{seed}-{count}.fa", partial(molecules.proteins, count, seed))


# Programs whose runs are long, for bench/sections.
NUMERICAL = (
    # Its source predates the checks of today's gfortran.
    Program(
        "mopac7",
        "all",
        train=_relax(15, 1),
        ref=_relax(19, 2),
        long=_relax(35, 3),
        other=_relax(9, 4),
        configure=("./configure", "--disable-shared", "FFLAGS=-O2 -std=legacy -fno-automatic"),
    ),
    # Debian's copy lacks the SQUID library, which comes from libsquid-dev and has taken one of HMMER's names.
    Program(
        "hmmer2",
        "all",
        train=_scan(1000, 1),
        ref=_scan(2000, 2),
        long=_scan(120_000, 3),
        other=_scan(500, 4),
        configure=(
            "sh",
            "-c",
            "sed -i -E '/[(]cd (squid|testsuite);/d' Makefile.in"
            " && sed -i s/SampleCountvector/SampleCounts/ src/*.[ch]"
            " && CPPFLAGS=-I/usr/include/biosquid ./configure",
        ),
    ),
)


def _example(name: str) -> Program:
    """An example states its own goal and workloads; make expands them."""
    show = "bench-show: ; @: $(info $(PEAK_GOAL))$(info $(PEAK_RUN))$(info $(PEAK_REF))"
    goal, train, ref = run(["make", "-s", f"--eval={show}", "bench-show"], cwd=EXAMPLES / name).splitlines()
    long = f"for _ in {' '.join(map(str, range(EXAMPLE_LONG_REPEATS)))}; do sh -c {shlex.quote(ref)}; done"
    return Program(name, goal, Workload(train), Workload(ref), Workload(long), Workload(ref), upstream=False)


def mature_names() -> list[str]:
    return [program.name for program in MATURE]


def upstream_names() -> list[str]:
    return [program.name for program in UPSTREAM]


def numerical_names() -> list[str]:
    return [program.name for program in NUMERICAL]


def names() -> list[str]:
    examples = sorted(path.parent.name for path in EXAMPLES.glob("*/Makefile"))
    return [*upstream_names(), *numerical_names(), *examples]


def find(name: str) -> Program:
    return next((program for program in (*UPSTREAM, *NUMERICAL) if program.name == name), None) or _example(name)
