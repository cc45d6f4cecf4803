"""Keeping NumPy's matrix products on one thread while we work.

Ours are small. After each, OpenBLAS's idle threads would spin on the cores that torch and the loaders need.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_lock, _limit = threading.Lock(), ExitStack()
_callers = 0


@contextmanager
def serial_blas() -> Iterator[None]:
    """The limit is the whole process's, so the first thread to come sets it and the last one lifts it."""
    global _callers
    with _lock:
        if not _callers:
            _limit.enter_context(_numpys_own().limit(limits=1))
        _callers += 1
    try:
        yield
    finally:
        with _lock:
            _callers -= 1
            if not _callers:
                _limit.close()


@cache
def _numpys_own() -> ThreadpoolController:
    """The copy in NumPy's wheels. Any other may be torch's too."""
    return ThreadpoolController().select(prefix="libscipy_openblas")
