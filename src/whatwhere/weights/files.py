"""Model files: safetensors, with the model's description as JSON in the metadata."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from safetensors import SafetensorError, safe_open

from whatwhere.errors import InputError
from whatwhere.io import atomic_write

if TYPE_CHECKING:
    import torch

FORMAT_VERSION = 1
FILE_IN_RUN = "model.safetensors"
_SHIPPED = Path(__file__).parent
_KEY = "whatwhere"


@dataclass(frozen=True)
class ModelFile:
    path: Path
    kind: str
    """What the model does: "detector", for one."""
    description: dict[str, Any]

    def load_into(self, module: torch.nn.Module) -> None:
        from safetensors.torch import load_file

        load_weights(module, load_file(self.path), self.path)


def load_weights(module: torch.nn.Module, weights: Mapping[str, torch.Tensor], source: Path) -> None:
    try:
        module.load_state_dict(weights)
    except RuntimeError as error:
        raise InputError(f"{source}: its weights do not fit its settings. Copy or train it again.") from error


def save_model(
    path: Path, kind: str, description: Mapping[str, Any], tensors: Mapping[str, torch.Tensor]
) -> None:
    from safetensors.torch import save

    header = json.dumps({"format": FORMAT_VERSION, "kind": kind, **description})
    with atomic_write(path) as temporary:
        temporary.write_bytes(
            save({k: v.detach().cpu().contiguous() for k, v in tensors.items()}, {_KEY: header})
        )


def open_model(model: str | Path, kind: str | None = None) -> ModelFile:
    """Read the description of a shipped name, a run folder, a weights file or `hf://owner/name`."""
    path = locate_model(model)
    try:
        with safe_open(path, "numpy") as file:
            description = json.loads((file.metadata() or {})[_KEY])
        version, found = int(description.pop("format")), description.pop("kind")
    except (SafetensorError, KeyError, ValueError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path}: is damaged or is not a whatwhere model. Copy or train it again."
        ) from error
    if version > FORMAT_VERSION:
        raise InputError(f"{path}: has the newer format version {version}. Upgrade whatwhere to open it.")
    if kind not in (None, found):
        raise InputError(f"{path}: is a {found} model. Give a {kind} model here.")
    return ModelFile(path, found, description)


def locate_model(model: str | Path) -> Path:
    """The file of a model, downloaded if need be."""
    shipped = {path.stem: path for path in _SHIPPED.glob("*.safetensors")}
    if isinstance(model, str) and model.startswith("hf://"):
        return _download(model)
    path = Path(model) / FILE_IN_RUN if Path(model).is_dir() else Path(model)
    # A shipped name wins, so that a folder which happens to be called "rooms" does not change results.
    if isinstance(model, str) and model in shipped:
        return shipped[model]
    if not path.is_file():
        raise InputError(
            f"{path}: there is no such model. Give a run folder, a .safetensors file, hf://owner/name "
            f"or a shipped name: {', '.join(shipped)}."
        )
    return path


def _download(model: str) -> Path:
    from huggingface_hub import hf_hub_download

    name, _, revision = model.removeprefix("hf://").partition("@")
    try:
        return Path(hf_hub_download(name, FILE_IN_RUN, revision=revision or None))
    except (OSError, ValueError) as error:
        raise InputError(
            f"{model}: {FILE_IN_RUN} could not be downloaded ({type(error).__name__}). "
            "Check the name and the connection, or give a local copy."
        ) from error
