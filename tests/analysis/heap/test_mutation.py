from tests.analysis.heap.mutation import Mutator, exercise
from tests.analysis.heap.writer import Hprof


def test_a_mutated_real_dump_gives_a_result_or_a_clear_error(planted):
    mutator = Mutator(planted("secrets", version=8).read_bytes())
    assert sum(exercise(mutator.mutated(seed), seed) for seed in range(30)) > 15


def test_a_small_dump_cut_at_any_byte_gives_a_result_or_a_clear_error():
    dump = Hprof(4)
    dump.instance(800, dump.define("A", fields=["data"], statics={"ONE": 800}), 1600)
    dump.array(1600, dump.define("[LA;"), [800, 2400])
    dump.byte_array(2400, b"abc")
    content = dump.file()
    assert {exercise(content[:length], length) for length in range(len(content))} == {False, True}


def test_classes_that_extend_each_other_do_not_hang():
    dump = Hprof()
    first = dump.define("java/lang/ref/Reference", parent=0x7000_0300, fields=["referent"])
    assert dump.define("B", parent=first) == 0x7000_0300
    dump.instance(800, first, 800)
    dump.root(800)
    assert exercise(dump.file(), 0)
