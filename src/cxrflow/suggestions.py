"""One message for a name in params.yaml that matches nothing."""

from collections.abc import Collection
from difflib import get_close_matches

from cxrflow.errors import InputError

MOST_LISTED = 20


def require_known(name: str, known: Collection[str], *, where: str, what: str) -> None:
    """Refuse a `name` that is not among `known`, offering the nearest spelling or the choices."""
    if name in known:
        return
    choices = {choice.lower(): choice for choice in sorted(known) if choice}
    if close := get_close_matches(name.lower(), choices, n=1):
        hint = f'Did you mean "{choices[close[0]]}"?'
    elif choices:
        more = ", ..." if len(choices) > MOST_LISTED else "."
        hint = f"Choose from: {', '.join(list(choices.values())[:MOST_LISTED])}{more}"
    else:
        hint = f"The data gives no {what} at all."
    raise InputError(
        f"unknown_{what}", f'params.yaml, {where}: there is no {what} "{name}". {hint}'
    )
