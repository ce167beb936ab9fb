"""Seeded text: for the compressors, prose, source code, logs, tables and binary records in turn; and Markdown."""

import itertools
import json
import random
import struct
from collections.abc import Callable

# Further bytes are repeats. No compressor here looks back this far, so none can tell.
UNIQUE_BYTES = 16 << 20
LARGEST_PIECE_BYTES = 48 << 10
VOCABULARY_WORDS = 12000

ONSETS = "t s r n l d m c p b f g h w v k st th tr pr ch sh pl gr".split() + [""] * 4
VOWELS = "e e e a a o o i i u ea ou io y".split()
CODAS = "n r s t l d m ng nt st ck".split() + [""] * 8


class Writer:
    """Invents a language with Zipf word frequencies and stock phrases, and writes records in it."""

    def __init__(self, seed: int) -> None:
        self.rng = random.Random(seed)
        self.vocabulary = sorted((self._coin() for _ in range(VOCABULARY_WORDS)), key=len)
        self.weights = list(itertools.accumulate(1 / (rank + 2) for rank in range(VOCABULARY_WORDS)))
        self.follower = dict(zip(self.vocabulary, self._words(VOCABULARY_WORDS)))
        self.names = ["_".join(self._words(2)) for _ in range(150)]
        self.clock_ms = 1_600_000_000_000 + self.rng.randrange(10**10)
        self.serial = self.rng.randrange(10**5)

    def _coin(self) -> str:
        pick = self.rng.choice
        return "".join(pick(ONSETS) + pick(VOWELS) + pick(CODAS) for _ in range(pick((1, 2, 2, 2, 3, 3))))

    def _words(self, count: int) -> list[str]:
        return self.rng.choices(self.vocabulary, cum_weights=self.weights, k=count)

    def _tick(self) -> None:
        self.clock_ms += int(self.rng.expovariate(1 / 200))
        self.serial += 1

    def sentence(self) -> bytes:
        words = self._words(self.rng.randint(5, 24))
        for i in range(1, len(words)):
            if self.rng.random() < 0.4:
                words[i] = self.follower[words[i - 1]]
        return (" ".join(words).capitalize() + self.rng.choice((". ", ". ", ".\n", "? ", ".\n\n"))).encode()

    def function(self) -> bytes:
        name, *local = self.rng.sample(self.names, 5)
        lines = [f"/* {' '.join(self._words(8))} */", f"static int {name}(struct {local[0]} *self, size_t count)", "{"]
        for _ in range(self.rng.randint(2, 9)):
            a, b = self.rng.sample(local, 2)
            statements = (
                f"    int {a} = {self.rng.choice(self.names)}(self, {b});",
                f"    if (self->{a} == NULL)\n        return -{self.rng.randint(1, 30)};",
                f"    for (size_t i = 0; i < count; i++)\n        self->{a}[i] += {b};",
                f"    self->{a} = ({b} >> {self.rng.randint(1, 16)}) & 0x{self.rng.getrandbits(8):x};",
            )
            lines.append(self.rng.choice(statements))
        return "\n".join([*lines, "    return 0;", "}", "", ""]).encode()

    def log_line(self) -> bytes:
        self._tick()
        entry = {
            "time": self.clock_ms,
            "level": self.rng.choice(("info", "info", "info", "debug", "warning")),
            "path": "/" + "/".join(self._words(self.rng.randint(1, 3))),
            "status": self.rng.choice((200, 200, 200, 200, 304, 404, 500)),
            "request": f"{self.rng.getrandbits(32):08x}",
        }
        return (json.dumps(entry) + "\n").encode()

    def table_row(self) -> bytes:
        self._tick()
        price = self.rng.lognormvariate(3, 1)
        return f"{self.serial},{self.rng.choice(self.names)},{self.rng.randint(1, 12)},{price:.2f}\n".encode()

    def binary_record(self) -> bytes:
        self._tick()
        level = int(self.rng.gauss(0, 300))
        return struct.pack("<QIhH8s", self.clock_ms, self.serial, level, self.rng.getrandbits(3), self._label())

    def marked_up(self) -> str:
        """A sentence with Markdown's inline marks."""
        marks = ("*{}*", "**{}**", "`{}`", "[{}](/docs/page.html)", "<b>{}</b>", "{} &amp;", '"{}"', "\\*{}")
        words = self.sentence().decode().split()
        return " ".join(self.rng.choice(marks).format(word) if self.rng.random() < 0.1 else word for word in words)

    def markdown_block(self) -> bytes:
        kind = self.rng.choice(("", "", "", "- ", "1. ", "> ", "## ", "```"))
        if kind == "```":
            return b"```c\n" + self.function() + b"```\n\n"
        lines = 1 if kind == "## " else self.rng.randint(2, 6)
        return ("".join(f"{kind}{self.marked_up()}\n" for _ in range(lines)) + "\n").encode()

    def _label(self) -> bytes:
        return self._words(1)[0].encode()


def generate(size: int, seed: int) -> bytes:
    """Exactly `size` bytes. Even a small corpus holds every kind of record."""
    writer = Writer(seed)
    kinds: list[Callable[[], bytes]] = [
        writer.sentence,
        writer.function,
        writer.log_line,
        writer.sentence,
        writer.table_row,
        writer.binary_record,
    ]
    piece = min(LARGEST_PIECE_BYTES, size // len(kinds) + 1)
    turns = itertools.cycle(kinds)
    out = bytearray()
    while len(out) < min(size, UNIQUE_BYTES):
        record, end = next(turns), len(out) + piece
        while len(out) < end:
            out += record()
    return bytes(out * (size // len(out) + 1))[:size]


def markdown(size: int, seed: int) -> bytes:
    """A document of `size` bytes, to the end of a block."""
    writer = Writer(seed)
    out = bytearray()
    while len(out) < size:
        out += writer.markdown_block()
    return bytes(out)


def source_code(size: int, seed: int) -> bytes:
    """C functions that have lost their indentation."""
    writer = Writer(seed)
    out = bytearray()
    while len(out) < size:
        out += b"\n".join(line.strip() for line in writer.function().split(b"\n"))
    return bytes(out)


def records(count: int, seed: int) -> bytes:
    """One small JSON object a line."""
    writer = Writer(seed)
    pick, draw = writer.rng.choice, writer.rng.randrange
    return "".join(f'{{"item":"{pick(writer.names)}","cents":{draw(9000)}}}\n' for _ in range(count)).encode()


AFFIXES = b"""TRY eaoitnsrldmcpbfghwvkuy
SFX S Y 2
SFX S 0 s [^s]
SFX S 0 es s
SFX G Y 2
SFX G e ing e
SFX G 0 ing [^e]
PFX U Y 1
PFX U 0 un .
"""
# Every text for the spelling checker is in this language.
LANGUAGE_SEED = 7


def dictionary() -> bytes:
    """Hunspell's word list. Every tenth word is missing from it."""
    words = sorted({word for rank, word in enumerate(Writer(LANGUAGE_SEED).vocabulary) if rank % 10})
    return "\n".join([str(len(words)), *(f"{word}/SGU" for word in words), ""]).encode()


def inflected(words: int, seed: int) -> bytes:
    """Lines of text for the spelling checker."""
    writer = Writer(LANGUAGE_SEED)
    writer.rng.seed(seed)
    forms = ("{}", "{}", "{}", "{}s", "{}ing", "un{}")
    text: list[str] = []
    while len(text) < words:
        text += [writer.rng.choice(forms).format(word) for word in writer.sentence().decode().split()]
    return "".join(" ".join(text[start : start + 10]) + "\n" for start in range(0, words, 10)).encode()
