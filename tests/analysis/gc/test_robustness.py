"""Damaged input gives a result or a UserError, and a result holds only finite numbers."""

import json
import random
import re

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.analysis.gc.logs import ask, recorded, steady
from tests.analysis.gc.test_legacy import SHAPES
from tests.analysis.gc.test_other_runtimes import ART, IBM_JAVA_5, OPENJ9
from tests.support.sources import analyzed
from ycrash_mcp.analysis.gc.reading.digits import Digits
from ycrash_mcp.analysis.gc.signature import recognises
from ycrash_mcp.errors import UserError

pytestmark = pytest.mark.filterwarnings("error")
NUMBERS = [b"0", b"00", b"1", b"13", b"99999", b"9" * 12, b"9" * 22, b"9" * 400, b"0" * 30, b""]
RECORDINGS = ["jdk8-cms-leak", "jdk8-g1-leak", "jdk8-serial-safepoint", "jdk17-g1-leak", "jdk17-serial-leak",
              "jdk17-shenandoah-leak", "jdk25-zgc-leak"]  # fmt: skip


def originals():
    texts = [text for text, _ in SHAPES.values()]
    small = ["".join(texts), OPENJ9, IBM_JAVA_5 * 6, f"01-13 01:50:11.164  18  73 I art : {ART}\n" * 9]
    return [text.encode() for text in (*small, *map(recorded, RECORDINGS))]


def mutated(text, rng):
    lines = text.splitlines(keepends=True)
    start = rng.randrange(len(lines))
    lines = lines[:20] + lines[start : start + rng.choice([1, 5, 50, 600])]
    for _ in range(rng.choice([1, 3, 30])):
        at, other = rng.randrange(len(lines)), rng.choice(lines)
        line, cut = lines[at], rng.randrange(len(lines[at]) + 1)
        lines[at] = rng.choice(
            [
                line[:cut],
                line[cut:],
                line[:cut] + other + line[cut:],
                line[:cut] + rng.randbytes(3) + line[cut:],
                re.sub(rb"\d+", lambda match: rng.choice(NUMBERS) if rng.random() < 0.3 else match[0], line),
                line * 3,
                other,
            ]
        )
    text = b"".join(lines)
    if rng.random() < 0.2:
        place = rng.choice(
            [rb"\d+(?=[KMG]\))", rb"\d+(?=[KMG])", rb"(?m)(?<=^\[)\d+\.\d+", rb"\d+\.\d+", rb"\d+"]
        )
        text = re.sub(place, rng.choice(NUMBERS), text)
    return text


def check(*inputs):
    try:
        with analyzed("gc", *inputs, graphs=True) as (analysis, stored):
            answers = [analysis, ask(stored, sort="duration"), ask(stored, "series")]
    except UserError:
        return
    assert not re.search(r"\b(?:nan|inf)\b", json.dumps(msgspec.to_builtins(answers), allow_nan=False))


@pytest.mark.parametrize("seed", range(8))
def test_mutated_logs_give_a_result_or_a_clear_error(seed):
    rng, texts = random.Random(seed), originals()
    for _ in range(60):
        check(*(mutated(rng.choice(texts), rng) for _ in range(rng.choice([1, 1, 1, 3]))))


@pytest.mark.parametrize("size", [30_000, 6_000_000])
@pytest.mark.parametrize(
    "piece",
    ["[", "[GC ", "[GC (", "(", "1.", "1K->", " ", "[Pause Init Mark ", "GC(1) Pause ", "<a b=\"",
     " freed 1 ", "Safepoint \"a\", ", "] Using ", "Allocation Stall (", "a ",
     "A a GC freed paused 1", "[1s]", " VM (1"],
)  # fmt: skip
def test_one_endless_line_is_dealt_with(piece, size):
    line = piece * (size // len(piece))
    recognises(line.encode())
    for before in ("", "1.0: [GC 1.0: [ParNew", steady(1) + "GC(1) Pause Young "):
        check(before + line)


@given(st.lists(st.tuples(st.text("0123456789", min_size=1, max_size=15), st.binary(max_size=3)), min_size=1))
def test_numbers_are_converted_as_python_converts_them(pieces):
    block = (
        b"".join(digits.encode() + re.sub(rb"[\d\0]", b"", rest) + b"/" for digits, rest in pieces) + b"\n"
    )
    digits, numbers = Digits(block), np.arange(len(pieces))
    assert digits.whole(numbers).tolist() == [int(text) for text, _ in pieces]
    assert digits.fraction(numbers).tolist() == [float(f"0.{text}") for text, _ in pieces]
    assert digits.shapes() == re.sub(rb"\d+", b"0", block).split(b"\n")[:-1]
