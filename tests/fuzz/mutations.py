"""Ways to spoil bytes, rows of cells, and trees of lists and mappings."""

import copy
import csv
import io

WORDS = [
    *("", " ", "-", "NA", "nan", "inf", "-inf", "0", "-0", "1", "-1", "1.038", "1,038", "1.2.3"),
    *("1e308", "-1e308", "1e999", "1e-320", "9" * 30, "9" * 5000, "\u0663", "\u00b2", "\u0130"),
    *("yes", "|", "a|b", "*", "'", '"', "'=1", "\n", "\0", "\\", "/", "..", "{}", "[]", "{", "("),
    *("x" * 300, "x" * 140_000, "1" * 3000 + "x", "1 y" * 900, "a/" * 3000, "\U0001f9b4", "\ud800"),
    *("31/02/2020", "0000-00-00", "1/2/3", "13/01/2020", "01/13/2020", "99999999999999 May"),
    *("Total", "none", "normal", "sep=;", "case-0", "%s", "{0}", "a.2", "column_1"),
]
VALUES = [
    *(None, True, False, 0, -1, 0.5, 2**31, 2**64, 10**400, 1e308, -1e308),
    *(float("nan"), float("inf"), [], {}, [[]], [None], [1], [1, 2, 3, 4], ["a"], {"a": {}}),
]


def few(random):
    return range(random.choice((1, 1, 1, 2, 3, 6)))


def spoil_bytes(random, data, within=None):
    data = bytearray(data)
    for _ in few(random):
        at, length = random.randrange(min(within or 2**31, len(data)) + 1), random.randint(1, 9)
        edge = random.choice((b"\0", b"\xff", b"\x7f\xff", b"\xff" * 4, b"\0" * 4, b"\x01", b'"'))
        match random.randrange(8):
            case 0:
                del data[at:]
            case 1:
                del data[at : at + length]
            case 2:
                data[at:at] = data[at : at + length] * random.choice((1, 50, 3000))
            case 3 | 4:
                data[at : at + 1] = random.randbytes(1)
            case _:
                data[at : at + len(edge)] = edge
    return bytes(data)


def spoil_rows(random, rows, headings=()):
    rows = [list(row) for row in rows]
    for _ in few(random):
        if not rows or not (row := random.choice(rows)):
            break
        at, word = random.randrange(len(row)), random.choice(WORDS)
        match random.randrange(12):
            case 0:
                rows = [one[:at] + one[at + 1 :] for one in rows]
            case 1:
                rows = [one + one[at : at + 1] for one in rows]
            case 2:
                rows = rows[: random.randrange(4)]
            case 3:
                rows.insert(random.randrange(len(rows)), random.choice((list(row), [word], [])))
            case 4:
                for one in rows[1:]:
                    one[at : at + 1] = [word]
            case 5:
                rows[0][at : at + 1] = [random.choice([word, *headings, *rows[0]])]
            case 6:
                heading = random.choice([word, *headings])
                rows = [
                    [*one, *(one[at : at + 1] if i else [heading])] for i, one in enumerate(rows)
                ]
            case 7:
                row[at] = random.choice(random.choice(rows) or [""])
            case _:
                row[at] = word
    return rows


def as_text(random, rows):
    text = io.StringIO()
    csv.writer(text, delimiter=random.choice(",,,;\t|")).writerows(rows)
    encoding = random.choice(("utf-8", "utf-8", "utf-8", "utf-8-sig", "utf-16", "cp1252"))
    return sometimes_bytes(random, text.getvalue().encode(encoding, "replace"))


def sometimes_bytes(random, data):
    return spoil_bytes(random, data) if random.random() < 0.15 else data


def spoil_tree(random, tree, keys=()):
    root = [copy.deepcopy(tree)]
    for _ in few(random):
        places = list(_places(root))
        (parent, key), (other, other_key) = random.choice(places), random.choice(places)
        value = copy.deepcopy(
            random.choice(random.choice((WORDS, VALUES, VALUES, [other[other_key]])))
        )
        match random.randrange(7):
            case 0 if parent is not root:
                del parent[key]
            case 1 if isinstance(parent, dict):
                parent[random.choice([*keys, *keys, *WORDS, 1, None])] = value
            case 2:
                parent[key] = [parent[key], copy.deepcopy(parent[key])]
            case _:
                parent[key] = value
    return root[0]


def _places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from _places(node[key])
