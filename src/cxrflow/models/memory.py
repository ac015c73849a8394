"""Let one batch reuse the memory of the last."""

import ctypes
import platform

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


def reuse_memory() -> None:
    """glibc gives large blocks back to the kernel, and each batch then faults them in again.

    Tell it to keep them, and give back once what earlier work left: its sizes may not recur.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, 2**30)
        libc.malloc_trim(0)
