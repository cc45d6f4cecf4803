"""The one exception that users are meant to see."""


class InputError(ValueError):
    """A file, array or setting cannot be used. The message is one line: the input, the cause and the fix."""
