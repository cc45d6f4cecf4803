"""Which describer or preprocessor a model file, or the copy of one in a map, stands for.

Trained models are imported late: they need torch, and a map of clouds does not.
"""

from __future__ import annotations

from pathlib import Path

from whatwhere.errors import InputError
from whatwhere.places.default import DefaultDescriber
from whatwhere.places.describer import Describer, Preprocessor

Model = str | Path | Describer | None
"""A run folder, a weights file, `hf://owner/name` or a loaded model. None is the training-free default."""
Night = str | Path | Preprocessor | None


def load_describer(model: Model, device: str | None) -> Describer:
    if model is None or model == DefaultDescriber.kind:
        return DefaultDescriber()
    if not isinstance(model, str | Path):
        return model
    from whatwhere.places.picnet.describer import PICNetDescriber

    return PICNetDescriber.load(model, device)


def load_preprocessor(night: Night, device: str | None) -> Preprocessor | None:
    if not isinstance(night, str | Path):
        return night
    from whatwhere.places.night.translator import NightToDay

    return NightToDay.load(night, device)


def restore_describer(kind: str, data: bytes, device: str | None) -> Describer:
    if kind == DefaultDescriber.kind:
        return DefaultDescriber.from_bytes(data)
    from whatwhere.places.picnet.describer import PICNetDescriber

    if kind != PICNetDescriber.kind:
        raise InputError(f"its describer, {kind!r}, is unknown to this release; upgrade whatwhere")
    return PICNetDescriber.from_bytes(data, device)


def restore_preprocessor(kind: str, data: bytes, device: str | None) -> Preprocessor:
    from whatwhere.places.night.translator import NightToDay

    if kind != NightToDay.kind:
        raise InputError(f"its image preprocessor, {kind!r}, is unknown to this release; upgrade whatwhere")
    return NightToDay.from_bytes(data, device)
