"""Damaged dumps, made from a seed. `python -m tests.analysis.heap.mutation SECONDS [FIRST_SEED]` keeps going.

Run it with NUMBA_BOUNDSCHECK=1 and an empty NUMBA_CACHE_DIR, so that a kernel's stray index raises.
"""

import contextlib
import gzip
import itertools
import random
import sys
import time

import msgspec

from tests.analysis.heap.recording import SAMPLE
from tests.analysis.heap.support import ask, opened
from tests.support.sources import analyzed
from ycrash_mcp.analysis.heap.compare import compare
from ycrash_mcp.errors import UserError

EXTREMES = [
    bytes(4),
    bytes(8),
    b"\xff" * 4,
    b"\xff" * 8,
    b"\x7f\xff\xff\xff",
    b"\x80" + bytes(7),
    b"\x1c",
    b"\x2c",
]


class Mutator:
    """Aims at the starts of records, since most of a dump's bytes mean nothing to the reader."""

    def __init__(self, content):
        self._content = content
        with opened(content) as (_, heap):
            offsets = heap.index["offsets"]
            self._ids = [int(one).to_bytes(8, signed=True)[-heap.dump.id_size :] for one in heap.index["ids"]]
            classes = offsets[[item.node for item in heap.classes.items if item.node >= 0]]
            named = [heap.index[name] - 9 for name in ("symbols", "class_names", "frames", "traces")]
            ends = range(max(0, len(content) - 20_000), len(content))
            self._places = [
                list(places) for places in (offsets, offsets, classes, classes, ends, *named) if len(places)
            ]

    def mutated(self, seed):
        chance, content = random.Random(seed), bytearray(self._content)
        for _ in range(chance.choice([1, 3, 20, 300, 3000])):
            start = chance.choice(chance.choice(self._places))
            at = start + chance.choice([0, 1, 5, 9, 13, 17, 21, 25, 33, chance.randrange(120)])
            patch = chance.choice([chance.randbytes(1), chance.choice(EXTREMES), chance.choice(self._ids)])
            if seed % 2:  # Keep the framing, and tangle the graph.
                at, patch = start + chance.choice([1, 13, 25]), chance.choice(self._ids)
            content[at : at + len(patch)] = patch
        if chance.random() < 0.2:
            del content[
                chance.randrange(18, len(content)) : chance.choice([None, chance.randrange(len(content))])
            ]
        return bytes(content)


def exercise(content, seed):
    """True if it gave a result, and False if it was refused. Anything else raises."""
    chance = random.Random(seed)
    with contextlib.suppress(UserError), analyzed("heap", content) as (analysis, stored):
        msgspec.json.encode([analysis, compare(stored, stored)])
        rows = ask(stored, "dominators", limit=3).rows
        for name in ("java.lang.String", "[]", "java.lang.Class", "a"):
            rows += ask(
                stored, "instances", filter=name, offset=chance.randrange(50), limit=1, show_values=True
            ).rows
        for row, view in itertools.product(
            chance.sample(rows, min(3, len(rows))), ("object", "references", "path")
        ):
            msgspec.json.encode(ask(stored, view, object_id=row["objectId"], show_values=True, limit=5))
        return True
    return False


if __name__ == "__main__":
    mutator, deadline = Mutator(gzip.decompress(SAMPLE.read_bytes())), time.monotonic() + float(sys.argv[1])
    for seed in itertools.count(int(sys.argv[2]) if len(sys.argv) > 2 else 0):
        print(f"\rseed {seed}", end="", flush=True)
        exercise(mutator.mutated(seed), seed)
        if time.monotonic() > deadline:
            break
    print(": no fault")
