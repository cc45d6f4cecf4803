"""The one training loop. Its imports are slow, so nothing imports this package except to train."""

from whatwhere.training.loop import train
from whatwhere.training.task import Task, shuffled

__all__ = ["Task", "shuffled", "train"]
