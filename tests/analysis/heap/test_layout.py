import re

import pytest

from tests.analysis.heap.support import opened
from ycrash_mcp.analysis.heap.classes import java_name

WIDE, WIDE_CLASSES = "-XX:-UseCompressedOops", "-XX:-UseCompressedClassPointers"
COMPACT, ZGC = "-XX:+UseCompactObjectHeaders", "-XX:+UseZGC"
LAYOUTS = [
    (8, [], (12, 4, 8)),
    (8, [WIDE], (16, 8, 8)),
    (17, [], (12, 4, 8)),
    (17, [WIDE], (12, 8, 8)),
    (17, [WIDE, WIDE_CLASSES], (16, 8, 8)),
    (17, [WIDE_CLASSES], (16, 4, 8)),
    (17, [ZGC], (12, 8, 8)),
    (17, ["-XX:+UseShenandoahGC"], (12, 4, 8)),
    (17, ["-XX:ObjectAlignmentInBytes=16", "-XX:+UseParallelGC"], (12, 4, 16)),
    (21, ["-XX:+UseG1GC"], (12, 4, 8)),
    (25, ["-XX:+UseG1GC"], (12, 4, 8)),
    (25, [WIDE], (12, 8, 8)),
    (25, [WIDE, WIDE_CLASSES], (16, 8, 8)),
    (25, [COMPACT], (8, 4, 8)),
    (25, [COMPACT, WIDE], (8, 8, 8)),
    (25, [ZGC], (12, 8, 8)),
    (25, [ZGC, COMPACT], (8, 8, 8)),
]


@pytest.mark.parametrize(("version", "flags", "layout"), LAYOUTS, ids=str)
def test_shallow_sizes_equal_the_jvms_own_histogram(planted, version, flags, layout):
    dump = planted("shapes", *flags, version=version)
    lines = re.findall(r"^ *\d+: +(\d+) +(\d+) +(\S+)", dump.with_suffix(".txt").read_text(), re.MULTILINE)
    theirs = {java_name(name.replace("/", "+")): (int(count), int(size)) for count, size, name in lines}
    with opened(dump) as (analysis, heap):
        rows = heap.histogram(heap.classes_by_size())
    ours = {row["className"]: (row["instances"], row["shallowBytes"]) for row in rows}
    summary = analysis.summary
    assert (summary["objectHeaderBytes"], summary["referenceBytes"], summary["alignmentBytes"]) == layout
    assert (summary["jdk"], analysis.warnings) == (version, [])
    # The JVM allocates between the histogram and the dump, so only our own arrays are the same in both.
    for name in ("Faults$Leaf[]", "long[][]", "float[]"):
        assert ours[name] == theirs[name], name
    # Class objects differ in size, and the JVM counts those of archived classes that it never loaded.
    names = [
        name for name in ours.keys() & theirs.keys() if not name.endswith("[]") and name != "java.lang.Class"
    ]
    each = {name: (ours[name][1] / ours[name][0], theirs[name][1] / theirs[name][0]) for name in names}
    assert len(each) > 200
    assert {name: sizes for name, sizes in each.items() if sizes[0] != sizes[1]} == {}
