"""Trained models that are the same bytes in a run folder and in a map."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar, Self

from torch import nn

from whatwhere.errors import InputError, naming
from whatwhere.weights import FILE_IN_RUN, open_model, save_model
from whatwhere.weights.devices import choose_device


class StoredModel(nn.Module, ABC):
    kind: ClassVar[str]

    @abstractmethod
    def description(self) -> dict[str, Any]:
        """JSON values from which `from_description` makes a model that takes this one's weights."""

    @classmethod
    @abstractmethod
    def from_description(cls, description: Mapping[str, Any]) -> Self: ...

    def save(self, path: Path) -> None:
        save_model(path, self.kind, self.description(), self.state_dict())

    @classmethod
    def load(cls, model: str | Path, device: str | None = None) -> Self:
        """From a run folder, a weights file or `hf://owner/name`, ready for inference."""
        file = open_model(model, cls.kind)
        with naming(file.path):
            try:
                loaded = cls.from_description(file.description)
            except (KeyError, TypeError, AttributeError) as error:
                raise InputError("its settings are damaged. Copy or train it again.") from error
        file.load_into(loaded)
        return loaded.to(choose_device(device)).eval()

    def to_bytes(self) -> bytes:
        with TemporaryDirectory() as folder:
            self.save(Path(folder, FILE_IN_RUN))
            return Path(folder, FILE_IN_RUN).read_bytes()

    @classmethod
    def from_bytes(cls, data: bytes, device: str | None = None) -> Self:
        with TemporaryDirectory() as folder:
            Path(folder, FILE_IN_RUN).write_bytes(data)
            return cls.load(folder, device)
