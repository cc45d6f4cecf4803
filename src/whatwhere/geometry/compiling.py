"""Where Numba keeps compiled kernels, and the note that explains a slow first run.

Import it before any kernel is defined.
"""

from __future__ import annotations

import atexit
import logging
import shutil
import tempfile

import numba
from numba.core import event

log = logging.getLogger(__name__)


class _Announcer(event.Listener):
    announced = False

    def on_start(self, started: event.Event) -> None:
        if not self.announced and str(started.data["dispatcher"].py_func.__module__).startswith("whatwhere."):
            self.announced = True
            log.info("Compiling for this processor. That takes some seconds, and only the first time.")

    def on_end(self, ended: event.Event) -> None:
        pass


def _nothing() -> None:
    pass


def _prepare() -> None:
    event.register("numba:compile", _Announcer())
    try:
        numba.njit(cache=True)(_nothing)
    except RuntimeError:  # Neither the installation nor the user's home can be written to.
        numba.config.CACHE_DIR = folder = tempfile.mkdtemp()  # type: ignore[attr-defined]
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        log.info("Compiled code cannot be kept here. Set NUMBA_CACHE_DIR to a folder for it.")


_prepare()
