"""What to offer for a name that matches nothing."""

from collections.abc import Collection
from difflib import get_close_matches

from cxrflow.errors import InputError

MOST_LISTED = 20


def closest(name: str, known: Collection[str]) -> str | None:
    """The one of `known` that `name` most likely misspells, whatever its case."""
    by_lower = {choice.lower(): choice for choice in sorted(known)}
    return next(map(by_lower.get, get_close_matches(name.lower(), by_lower, n=1)), None)


def choose_from(known: Collection[str]) -> str:
    """A sentence that lists the first of `known`, in their order."""
    end = ", ..." if len(known) > MOST_LISTED else "."
    return f"Choose from: {', '.join(list(known)[:MOST_LISTED]) or 'none'}{end}"


def suggest(name: str, known: Collection[str]) -> str:
    """A sentence that offers the nearest spelling, or else the choices."""
    close = closest(name, known)
    return f'Did you mean "{close}"?' if close else choose_from(sorted(known))


def require_known(name: str, known: Collection[str], *, where: str, what: str) -> None:
    """Refuse a `name` in params.yaml that is not among `known`."""
    if name not in known:
        choices = set(known) - {""}
        hint = suggest(name, choices) if choices else f"The data gives no {what} at all."
        raise InputError(
            f"unknown_{what}", f'params.yaml, {where}: there is no {what} "{name}". {hint}'
        )
