"""Failures that are no fault of the code, as a message in place of a traceback."""

import errno
from collections.abc import Iterator
from textwrap import shorten

from cxrflow.errors import InputError

# SQLite, Arrow and shutil pass these on as text alone.
FULL = ("No space left on device", "Disk quota exceeded", "database or disk is full")
DENIED = ("PERMISSION_DENIED", "UNAUTHENTICATED")
STORE_PACKAGES = ("mlflow", "sqlalchemy", "sqlite3")


def explain(error: Exception) -> str | None:
    if any(map(_is_full, _chain(error))):
        return (
            "The disk is full. Free some space, in the study and in the folder for temporary "
            "files, and run this again: finished work is kept."
        )
    if isinstance(error, InputError | OSError):
        return str(error)
    if getattr(error, "error_code", None) in DENIED:
        return (
            "The MLflow server refused this. Set MLFLOW_TRACKING_USERNAME and "
            "MLFLOW_TRACKING_PASSWORD, and ask the study's owner for EDIT rights on its experiment "
            "and its registered models."
        )
    if type(error).__module__.partition(".")[0] in STORE_PACKAGES:
        return (
            f"The MLflow store failed ({shorten(str(error), 160)}). Check the server in "
            "MLFLOW_TRACKING_URI, or restore a damaged mlflow.db or move it aside. Then run "
            "`dvc repro`: finished networks are kept."
        )
    return None


def _is_full(error: BaseException) -> bool:
    number = getattr(error, "errno", None)
    return number in (errno.ENOSPC, errno.EDQUOT) or any(text in str(error) for text in FULL)


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
