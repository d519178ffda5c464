"""Telling a heap dump by its first bytes."""

HPROF = b"JAVA PROFILE 1.0."
_PHD = b"\x00\x12portable heap dump"


def recognises(block: bytes) -> bool:
    """True for formats that are not read too, so that the analyzer can refuse them by name."""
    return block.startswith(HPROF) or foreign_format(block) is not None


def foreign_format(block: bytes) -> str | None:
    """What the file is and what to do about it, if it is a memory dump other than HPROF."""
    if block.startswith(_PHD):
        return (
            "an OpenJ9 Portable Heap Dump (PHD), which is not read here. "
            "Open it in Eclipse MAT with IBM's DTFJ plug-in."
        )
    if block.startswith(b"// Version: ") and (b"J9" in block[:400] or b"IBM" in block[:400]):
        return "an OpenJ9 classic heap dump, which is not read here. Open it in IBM HeapAnalyzer."
    if _is_core_file(block):
        return (
            "a core file, which is not read here. Convert a HotSpot core with `jhsdb jmap --binaryheap "
            "--dumpfile heap.hprof --exe $JAVA_HOME/bin/java --core FILE`, and give heap.hprof."
        )
    return None


def _is_core_file(block: bytes) -> bool:
    elf = block.startswith(b"\x7fELF") and block[16:18] in (b"\x04\x00", b"\x00\x04")
    mach_o = block.startswith(b"\xcf\xfa\xed\xfe") and block[12:16] == b"\x04\x00\x00\x00"
    minidump = block.startswith(b"MDMP\x93\xa7")
    return elf or mach_o or minidump
