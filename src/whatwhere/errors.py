"""The one exception that users are meant to see."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A file, array or setting cannot be used. The message is one line: the input, the cause and the fix."""


@contextmanager
def naming(source: object | None) -> Iterator[None]:
    """Put a file's name before the message of an `InputError` from code that saw only its contents."""
    try:
        yield
    except InputError as error:
        if source is None:
            raise
        raise InputError(f"{source}: {error}") from error
