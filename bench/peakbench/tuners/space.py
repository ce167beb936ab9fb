"""peak's own flag space, as categorical options for the peers."""

from collections.abc import Sequence

from ..builder import O3, Choice
from ..system import read_json
from . import peak
from .task import Task


class Space:
    """A point gives each option the index of a value. Value 0 adds no flag, so all zeros is plain -O3."""

    def __init__(self, task: Task) -> None:
        groups: dict[str, list[list[str]]] = {}
        for factor in read_json(peak.make(task, "peak-list") / "space.json")["factors"]:
            values = groups.setdefault(factor["group"], [[]])
            for words in (factor["on"], factor["off"]):
                if words not in values and words != O3.flags:
                    values.append(words)
        self.options = {group: values for group, values in groups.items() if len(values) > 1}

    def choice(self, point: Sequence[int]) -> Choice:
        chosen = (values[index] for values, index in zip(self.options.values(), point, strict=True))
        return Choice(O3.flags + [word for words in chosen for word in words])
