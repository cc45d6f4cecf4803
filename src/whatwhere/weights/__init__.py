"""Model files, their settings, and the shipped models."""

from whatwhere.weights.files import FILE_IN_RUN, ModelFile, open_model, save_model
from whatwhere.weights.schedule import Schedule
from whatwhere.weights.settings import flatten, override, require

__all__ = [
    "FILE_IN_RUN",
    "ModelFile",
    "Schedule",
    "flatten",
    "open_model",
    "override",
    "require",
    "save_model",
]
