"""Write params.md from the classes that check params.yaml."""

import json
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from cxrflow.config import Params, sections_in

INTRODUCTION = """# Params

Every key of `params.yaml`. An unknown key is an error. Every section but `compute` must be there,
if only as `{}`, because DVC watches each by name. `python docs/params.py` writes this page.
"""


def tables(section: type[BaseModel], title: str, seen: dict[type, str]) -> Iterator[str]:
    rows, nested = [], []
    for name, field in section.model_fields.items():
        key, meaning = field.alias or name, " ".join((field.description or "").split())
        default = "required"
        if not field.is_required():
            value = to_jsonable_python(field.get_default(call_default_factory=True))
            default = f"`{json.dumps(value)}`"
        for inner in sections_in(field.annotation):
            if inner not in seen:
                seen[inner] = f"{title}.{key}".removeprefix(".")
                nested.append(inner)
            meaning += f" See [`{seen[inner]}`](#{seen[inner].replace('.', '')})."
            default = default if len(default) < 12 else ""
        rows.append(f"| `{key}` | {default} | {meaning.strip().replace('|', '&#124;')} |")
    heading = f"## {title}\n\n" if title else ""
    yield heading + "\n".join(["| Key | Default | Meaning |", "|---|---|---|", *rows, ""])
    for inner in nested:
        yield from tables(inner, seen[inner], seen)


def page() -> str:
    return "\n".join([INTRODUCTION, *tables(Params, "", {})])


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(page(), "utf-8")
