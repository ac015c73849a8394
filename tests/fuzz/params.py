"""The recipes' params, spoilt as values and as YAML."""

import json
from pathlib import Path

from mutations import few, sometimes_bytes, spoil_tree
from ruamel.yaml import YAML

from cxrflow.config import read_params

RECIPES = sorted((Path(__file__).parents[2] / "pipelines").glob("*.yaml"))
# With every default written out, so that each key gets spoilt.
TREES = [read_params(path).model_dump(mode="json", by_alias=True) for path in RECIPES]
TREES += [YAML(typ="safe").load(path) for path in RECIPES]
# Each list holds the one before it nine times, so the last is huge once it is written out.
NESTED = ", ".join(f"&n{n + 1} [{f'*n{n} , ' * 9}]" for n in range(10))
MARKUP = [
    f"{{a: [&n0 [1], {NESTED}]}}",
    *("&a [*a]", "&a {b: *a}", "*a", "{<<: 1}", "{[1]: 2}", "{{a: 1}: 2}", "{? [[1]] : 2}", "~"),
    *("!!set {a}", "!!binary 8A==", "!!int x", "!!int", "!!float", "!!bool x", "!!timestamp x"),
    *("!!omap [a: 1, a: 2]", "!!pairs [a: 1]", "!other a", "2020-13-45", "2020-01-01", "0x", "0o9"),
    *("2020-01-01 10:00:00+99", "1_", ".inf", ".nan", "=", "|", '"\\U99999999"', "[" * 600),
    *("'(a){99999999999}'", "0x" + "f" * 4000, "${x}", "\n%YAML 1.1\n---", "\t"),
]


def case(random, folder):
    tree = random.choice(TREES)
    if random.random() < 0.6:
        text = json.dumps(spoil_tree(random, tree))
    else:
        lines = json.dumps(tree, indent=0).splitlines()
        for _ in few(random):
            at = random.choice([at for at, line in enumerate(lines) if line.endswith(",")])
            key, colon, _ = lines[at].rpartition(":")
            lines[at] = f"{key}{colon} {random.choice(MARKUP)} ,"
        text = " ".join(lines)
    (folder / "params.yaml").write_bytes(sometimes_bytes(random, text.encode()))
    return lambda: read_params(folder / "params.yaml")
