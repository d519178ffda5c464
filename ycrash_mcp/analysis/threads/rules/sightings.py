"""One problem, followed across the snapshots of a series."""

from collections.abc import Hashable
from typing import Generic, TypeVar

from ycrash_mcp.analysis.threads.series import Moment

T = TypeVar("T")


class Sighting(Generic[T]):
    """One problem through a run: the snapshots that show it, and the worst of them."""

    def __init__(self, worst: T, size: int) -> None:
        self.worst = worst
        self.size = size
        self.moments: list[Moment] = []
        self.all: list[T] = []


class Sightings(dict[Hashable, Sighting[T]]):
    def add(self, key: Hashable, moment: Moment, what: T, size: int) -> None:
        sighting = self.setdefault(key, Sighting(what, size))
        if size >= sighting.size:
            sighting.worst, sighting.size = what, size
        if moment not in sighting.moments[-1:]:
            sighting.moments.append(moment)
        sighting.all.append(what)

    def largest_first(self) -> list[Sighting[T]]:
        return sorted(self.values(), key=lambda sighting: -sighting.size)
