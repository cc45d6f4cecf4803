"""Which describer or preprocessor a model file, or the copy of one in a map, stands for."""

from __future__ import annotations

from pathlib import Path

from whatwhere.errors import InputError
from whatwhere.places.default import DefaultDescriber
from whatwhere.places.describer import Describer, Preprocessor


def load_describer(model: str | Path | None, device: str | None) -> Describer:
    """That of a run folder, a weights file or `hf://owner/name`; without a model, the default."""
    if model in (None, DefaultDescriber.kind):
        return DefaultDescriber()
    from whatwhere.weights import open_model

    file = open_model(str(model), "places")
    return restore_describer(file.kind, file.path.read_bytes(), device)


def restore_describer(kind: str, data: bytes, device: str | None) -> Describer:
    if kind == DefaultDescriber.kind:
        return DefaultDescriber.from_bytes(data)
    raise InputError(f"its describer, {kind!r}, is unknown to this release; upgrade whatwhere")


def restore_preprocessor(kind: str, data: bytes, device: str | None) -> Preprocessor:
    raise InputError(f"its image preprocessor, {kind!r}, is unknown to this release; upgrade whatwhere")
