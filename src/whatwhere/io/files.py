"""What every reader and writer shares: errors that name the file, and writes that are all or nothing."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from whatwhere.errors import InputError

StrPath = str | os.PathLike[str]

GET_AGAIN = "copy or export it again"


@contextmanager
def reading(path: StrPath, kind: str) -> Iterator[Path]:
    """Check that `path` is a file with content, and turn any failure to parse it into an `InputError`.

    An `InputError` raised inside gives the cause and the fix; the file's name is put in front of it here.
    """
    path = Path(path)
    try:
        if path.is_dir():
            raise InputError(f"this is a folder; name a {kind} file in it")
        if not path.exists():
            raise InputError("there is no such file; check the path")
        if path.stat().st_size == 0:
            raise InputError(f"the file is empty; {GET_AGAIN}")
        yield path
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except PermissionError as error:
        raise InputError(f"{path}: you may not read this file; change its permissions") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: this is not UTF-8 text; check its suffix, or save it as UTF-8") from error
    except MemoryError as error:
        raise InputError(f"{path}: it is damaged or does not fit in memory; export a smaller part") from error
    except Exception as error:  # Format libraries raise every type of exception on a damaged file.
        detail = " ".join(str(error).partition("\n")[0].split())[:120] or type(error).__name__
        raise InputError(
            f"{path}: not a valid {kind} file ({detail}); check its suffix, or {GET_AGAIN}"
        ) from error


def first_file(paths: Iterable[Path]) -> Path | None:
    return next(filter(Path.is_file, paths), None)


def require_signature(found: bytes, expected: bytes) -> None:
    if found != expected:
        raise InputError(
            f"it does not start with {expected.decode()!r} as its suffix requires; correct the suffix"
        )


def require_count(promised: int, present: int, things: str = "points") -> None:
    """Refuse a file that holds less than its header says. Call it before allocating for the promise."""
    if promised < 0:
        raise InputError(f"its header gives a negative number of {things}; {GET_AGAIN}")
    if present < promised:
        raise InputError(
            f"the file is cut off or damaged: its header promises {promised:,} {things} "
            f"but it holds {max(present, 0):,}; {GET_AGAIN}"
        )


@contextmanager
def atomic_write(path: StrPath) -> Iterator[Path]:
    """Yield an empty file beside `path`, which replaces `path` once the block has ended without an error.

    Missing folders are created. The temporary name keeps the suffix, from which some writers take the format.
    """
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path}: this is a folder; name a file to write")
    temporary = path.with_name(f".{os.urandom(6).hex()}.partial{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # Not tempfile: its files are private to their owner, whatever the umask says.
        temporary.touch(exist_ok=False)
        try:
            yield temporary
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        cause = error.strerror or error
        raise OSError(
            f"{path}: cannot be written ({cause}); free some space or choose another place"
        ) from error
