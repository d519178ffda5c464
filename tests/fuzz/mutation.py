"""Ways to damage an input. Each takes bytes and a `random.Random`."""

import json
import re

_NUMBERS = [b"", b"0", b"00", b"1", b"-1", b"13", b"99999", b"9" * 12, b"9" * 22, b"9" * 400, b"9" * 5000]
_WORDS = [*_NUMBERS, b'"', b"\n", b"\xff", b"\0", "٣²".encode(), b"null", b"(", b"<", b"[", b"]", b"1e999"]
_NUMBER_PLACES = [rb"\b\d++(?=[KMG]\))", rb"\b\d++(?=[KMG])", rb"\b\d++\.\d+", rb"0x\w+", rb"\d+"]
_INTEGERS = [
    b"\0\0\0\0",
    b"\0\0\0\1",
    b"\xff\xff\xff\xff",
    b"\x7f\xff\xff\xff",
    b"\x80\0\0\0",
    b"\xff\xff",
    b"\0",
]
_VALUES = [None, True, 0, -1, 2**64, 1.5, "", "x", "\ud800", "x" * 5000, [], [[]], [None], {}, {"": {}}]


def damaged_text(text, chance):
    lines = text.splitlines(keepends=True)
    if chance.random() < 0.6:
        start = chance.randrange(len(lines))
        lines = lines[:20] + lines[start : start + chance.choice([1, 5, 50, 600])]
    for _ in range(chance.choice([1, 3, 8, 30])):
        at, other = chance.randrange(len(lines)), chance.randrange(len(lines))
        if chance.random() < 0.3:
            lines[at : at + chance.randint(0, 20)] = [b"", *lines[other : other + chance.choice([0, 1, 40])]]
        else:
            lines[at] = _damaged_line(lines[at], lines[other], chance)
    text = b"".join(lines)
    if chance.random() < 0.15:
        text = re.sub(chance.choice(_NUMBER_PLACES), chance.choice(_NUMBERS[:9]), text[:1_000_000])
    return text


def _damaged_line(line, other, chance):
    cut = chance.randint(0, len(line))
    word = chance.choice([*re.finditer(rb"\d+|\w+|\W", line[:2000]), re.match(b"", line)])
    match chance.randrange(8):
        case 0:
            return line[:cut]
        case 1:
            return line[cut:]
        case 2:
            return line[:cut] + chance.choice([other, chance.randbytes(3)]) + line[cut:]
        case 3:
            return re.sub(rb"\d+", lambda number: chance.choice([number[0]] * 20 + _NUMBERS), line[:2000])
        case 4:
            # A long run of one piece is what makes a regular expression run away.
            piece = line[cut : cut + chance.randint(1, 12)]
            return line[:cut] + piece * chance.choice([3, 40, 1200, 20_000]) + line[cut:]
    return line[: word.start()] + chance.choice(_WORDS) + line[word.end() :]


def damaged_binary(data, chance):
    data = bytearray(data)
    for _ in range(chance.choice([1, 2, 10, 300])):
        # Objects come after the names in a heap dump, so the second half gets more.
        at = int(len(data) * chance.random() ** chance.choice([1, 0.4]))
        other = chance.randrange(len(data) + 1)
        piece = chance.choice([chance.randbytes(1), chance.choice(_INTEGERS), data[other : other + 8]])
        data[at : at + len(piece)] = piece
    if chance.random() < 0.25:
        at = chance.randrange(len(data) + 1)
        data[at : at + chance.choice([1, 1000, len(data)])] = chance.choice([b"", bytes(64)])
    return bytes(data)


def damaged_json(text, chance):
    """One JSON value, still well-formed, with a part of it replaced or dropped."""

    def changed(value):
        if not (isinstance(value, dict | list) and value and chance.random() < 0.85):
            return chance.choice(_VALUES)
        key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
        if chance.random() < 0.15:
            del value[key]
        else:
            value[key] = changed(value[key])
        return value

    return json.dumps(changed(json.loads(text))).encode()
