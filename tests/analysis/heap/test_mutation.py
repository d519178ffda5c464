import random

from tests.analysis.heap.support import opened
from tests.analysis.heap.writer import Hprof
from tests.fuzz.targets import survives


def test_a_real_dump_whose_ids_are_tangled_still_gives_a_result(planted):
    """Random bytes mostly break the framing. Swapping ids keeps it, and reaches the rules."""
    content = planted("secrets", version=8).read_bytes()
    with opened(content) as (_, heap):
        offsets = heap.index["offsets"].tolist()
    for seed in range(12):
        chance, tangled = random.Random(seed), bytearray(content)
        for _ in range(chance.choice([10, 300, 5000])):
            at, other = chance.choice(offsets) + chance.choice([1, 13, 25]), chance.choice(offsets) + 1
            if content[at : at + 4] == content[other : other + 4] and content[at + 4]:
                tangled[at : at + 8] = content[other : other + 8]
        assert survives("heap", bytes(tangled))


def test_a_small_dump_cut_at_any_byte_gives_a_result_or_a_clear_error():
    dump = Hprof(4)
    dump.instance(800, dump.define("A", fields=["data"], statics={"ONE": 800}), 1600)
    dump.array(1600, dump.define("[LA;"), [800, 2400])
    dump.byte_array(2400, b"abc")
    content = dump.file()
    assert {survives("heap", content[:length]) is None for length in range(len(content))} == {False, True}


def test_classes_that_extend_each_other_do_not_hang():
    dump = Hprof()
    first = dump.define("java/lang/ref/Reference", parent=0x7000_0300, fields=["referent"])
    assert dump.define("B", parent=first) == 0x7000_0300
    dump.instance(800, first, 800)
    dump.root(800)
    assert survives("heap", dump.file())
