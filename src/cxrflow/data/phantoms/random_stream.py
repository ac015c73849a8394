"""Random integers that are the same on every machine and with every version of NumPy."""

import hashlib
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
Field = NDArray[np.int32]


class RandomStream:
    """A stream named by its arguments: SHAKE-128 of the name and a counter."""

    def __init__(self, *name: object) -> None:
        self._name = "/".join(map(str, name))
        self._draws = 0

    def _bytes(self, count: int) -> bytes:
        self._draws += 1
        return hashlib.shake_128(f"{self._name}#{self._draws}".encode()).digest(count)

    def between(self, low: int, high: int) -> int:
        """From low to high, both included."""
        return low + int.from_bytes(self._bytes(8)) % (high - low + 1)

    def pick(self, options: Sequence[T]) -> T:
        return options[self.between(0, len(options) - 1)]

    def field(self, height: int, width: int) -> Field:
        """White noise from -128 to 127."""
        noise = np.frombuffer(self._bytes(height * width), np.int8)
        return noise.reshape(height, width).astype(np.int32)

    def uid(self) -> str:
        return f"2.25.{int.from_bytes(self._bytes(15))}"
