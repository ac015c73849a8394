"""Hashes of what cxrflow's code means, so that an edit or an upgrade reruns only what it affects.

From a starting point, each name that the code uses is followed through imports (lazy ones too) to
the function, class or constant that defines it. What merely lies beside those does not count; nor
do docstrings, comments, formatting, log calls, or imports for type checkers.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from cxrflow.digest import digest

PACKAGE = Path(__file__).parent
FILE_NAME = re.compile(r"\w+\.(py|html|svg)")
"""A string like this names a template or a script, if the code's subpackage has such a file."""
WHOLE, ON_IMPORT = "*", ""
"""In place of a name: all of a module, and those of its statements that define no name."""
Name = tuple[str, str]
"""A module, and a name at its top level."""


@dataclass
class _Definition:
    meaning: str = ""
    uses: set[Name] = field(default_factory=set)


def code_digest(module: str, name: str = WHOLE) -> str:
    """Hash the meaning of a module, or of one name in it, and of all that it uses in cxrflow."""
    return _digest(closure(module, name))


@cache
def code_version() -> str:
    """Hash the code that shapes weights: what a job uses of `models` and `training`.

    Its data has a hash of its own, and the wording of its errors does not count.
    """
    packages = ("cxrflow.models", "cxrflow.training")
    return _digest(closure("cxrflow.training.jobs", "Job", within=packages, messages=False))


def closure(
    module: str, name: str = WHOLE, *, within: tuple[str, ...] = ("cxrflow",), messages: bool = True
) -> dict[Name, _Definition]:
    """Every definition that a name leads to, in the packages `within`."""
    if not _file(module) or (name != WHOLE and name not in _module(module)):
        raise LookupError(f"{module}.{name} is not in cxrflow's source")
    found, waiting = {}, [(module, name)]
    while waiting:
        if (used := waiting.pop()) not in found and used[0].startswith(within) and _file(used[0]):
            found[used] = _definition(*used, messages)
            waiting += found[used].uses
    return found


def _digest(definitions: dict[Name, _Definition]) -> str:
    """Leave out the modules' names, so that moving a definition to another file changes nothing."""
    return digest(sorted({each.meaning for each in definitions.values()} - {""}))


@cache
def _definition(module: str, name: str, messages: bool) -> _Definition:
    defined = _module(module)
    if name == WHOLE:
        return _Definition(uses={(module, each) for each in [*defined, ON_IMPORT]})
    uses = {(module, ON_IMPORT), (module.rpartition(".")[0], ON_IMPORT)}
    if name not in defined and name != ON_IMPORT:  # from package import module
        uses.add((f"{module}.{name}", WHOLE))

    def plain(node: Any) -> Any:
        """A syntax tree as lists. Empty fields are left out, as Pythons differ in those."""
        match node:
            case ast.Name(other):
                if other in defined:
                    uses.add((module, other))
                return other
            case ast.Constant(value):
                if isinstance(value, str) and FILE_NAME.fullmatch(value):
                    file = PACKAGE.joinpath(*module.split(".")[1:2], value)
                    if file.suffix == ".py":
                        uses.add((f"cxrflow.{file.parent.name}.{file.stem}", WHOLE))
                    elif file.is_file():
                        return [value, file.read_text("utf-8")]
                return [ascii(value)]
            case list():
                return [plain(each) for each in node if _has_meaning(each)]
            case ast.ImportFrom(str(source), names) if source.startswith("cxrflow"):
                uses.update((source, each.name) for each in names)
                return [[each.name, each.asname] for each in names if each.asname]
            case ast.Import(names):
                uses.update((each.name, WHOLE) for each in names)
            case ast.Call(ast.Name("InputError")) if not messages:
                return "InputError"
            case ast.JoinedStr(parts):  # Some Pythons leave empty strings between these.
                return ["f", plain([each for each in parts if getattr(each, "value", "f")])]
            case str() | int() | None:
                return node
        fields = ((key, plain(value)) for key, value in ast.iter_fields(node) if key != "ctx")
        return [type(node).__name__, {key: each for key, each in fields if each not in (None, [])}]

    meaning = list(filter(None, plain(defined.get(name, []))))
    return _Definition(digest(meaning) if meaning else "", uses)


@cache
def _file(module: str) -> Path | None:
    package, *parts = module.split(".")
    files = PACKAGE.joinpath(*parts, "__init__.py"), PACKAGE.joinpath(*parts).with_suffix(".py")
    return next(filter(Path.is_file, files), None) if package == "cxrflow" else None


@cache
def _module(module: str) -> dict[str, list[ast.stmt]]:
    """A module's top-level statements, by the name that each defines."""
    defined = defaultdict(list)
    file = _file(module) or PACKAGE
    for statement in ast.parse(file.read_bytes(), file).body:
        for name, part in _named(statement):
            defined[name].append(part)
    return dict(defined)


def _named(statement: ast.stmt) -> Iterator[tuple[str, ast.stmt]]:
    match statement:
        case ast.Import(names=names) | ast.ImportFrom(names=names):
            source = getattr(statement, "module", None)
            for alias in names:
                one = ast.ImportFrom(source, [alias], 0) if source else ast.Import([alias])
                yield alias.asname or alias.name.partition(".")[0], one
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            yield name, statement
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            yield name, statement
        case ast.Assign(targets=[ast.Tuple(parts)]) if all(type(p) is ast.Name for p in parts):
            yield from ((ast.unparse(part), statement) for part in parts)
        case _:
            yield ON_IMPORT, statement


def _has_meaning(node: Any) -> bool:
    if not isinstance(node, ast.stmt):
        return True
    match node:
        case (
            ast.Pass()
            | ast.Expr(ast.Constant())
            | ast.Expr(ast.Call(ast.Attribute(ast.Name("log"), "debug" | "info" | "warning")))
            | ast.If(ast.Name("TYPE_CHECKING"), orelse=[])
        ):
            return False
    return True
