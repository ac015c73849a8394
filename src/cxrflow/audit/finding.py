"""The outcome of one audit, or of one check of the gate."""

from dataclasses import dataclass
from typing import Final, Literal

PASS: Final = "pass"
FAIL: Final = "fail"
NOT_CHECKED: Final = "not checked"


@dataclass(frozen=True)
class Finding:
    name: str
    title: str
    verdict: Literal["pass", "fail", "not checked"]
    figure: str
    """What was measured, as a sentence."""
    advice: str = ""
    """What to do about it, as a sentence."""

    def __str__(self) -> str:
        return f"{self.title}: {self.verdict}. {self.figure} {self.advice}".rstrip()
