"""The whole detection network."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from whatwhere.detection.networks.backbone import Backbone
from whatwhere.detection.networks.binfree import BinFreeHead
from whatwhere.detection.networks.foreign import import_votenet
from whatwhere.detection.networks.targets import Proposals, Targets
from whatwhere.detection.networks.votenet import VoteNetHead
from whatwhere.detection.pyramid import SEED_LEVEL, Pyramid
from whatwhere.detection.settings import Settings
from whatwhere.errors import InputError
from whatwhere.weights import flatten, open_model, override, save_model
from whatwhere.weights.files import load_weights, locate_model


class DetectionNetwork(nn.Module):
    """A backbone and a head. VoteNet, 3DLG-Detector and the compact model differ only in `settings`."""

    def __init__(self, settings: Settings, classes: Sequence[str]) -> None:
        super().__init__()
        self.settings, self.classes = settings, tuple(classes)
        self.backbone = Backbone(settings)
        self.head: Any = (BinFreeHead if settings.head == "bin-free" else VoteNetHead)(settings, len(classes))

    def forward(self, pyramid: Pyramid) -> Any:
        """The head's raw output."""
        return self.head(self.backbone(pyramid), pyramid.levels[SEED_LEVEL])

    def propose(self, pyramid: Pyramid) -> Proposals:
        return self.head.decode(self(pyramid), pyramid.levels[SEED_LEVEL])

    def losses(self, pyramid: Pyramid, targets: Targets) -> dict[str, Tensor]:
        return self.head.losses(self(pyramid), pyramid.levels[SEED_LEVEL], targets)

    def adopt(self, other: DetectionNetwork) -> float:
        """Take another network's weights where they fit, class by class, and return the share taken."""
        theirs, taken = other.state_dict(), 0
        own_rows, their_rows = self.head.row_names(self.classes), other.head.row_names(other.classes)
        for name, weight in self.state_dict().items():
            if name not in theirs:
                continue
            if (key := name.removeprefix("head.")) in own_rows and weight.shape[1:] == theirs[name].shape[1:]:
                for meaning in set(own_rows[key]) & set(their_rows[key]):
                    weight[own_rows[key].index(meaning)] = theirs[name][their_rows[key].index(meaning)]
                taken += weight.numel()
            elif weight.shape == theirs[name].shape:
                taken += weight.copy_(theirs[name]).numel()
        return taken / sum(weight.numel() for weight in self.state_dict().values())

    def save(self, path: str | Path) -> None:
        description = {"settings": flatten(self.settings), "classes": self.classes}
        save_model(Path(path), "detector", description, self.state_dict())

    @classmethod
    def load(cls, model: str | Path) -> DetectionNetwork:
        """From a shipped name, a run folder, a weights file or `hf://owner/name`."""
        path = locate_model(model)
        if imported := import_votenet(path):
            network = cls(imported.settings, imported.classes)
            load_weights(network, imported.weights, path)
            return network.eval()
        file = open_model(path, "detector")
        try:
            network = cls(override(Settings(), file.description["settings"]), file.description["classes"])
        except (KeyError, TypeError, AttributeError, RuntimeError, InputError) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"{file.path}: its settings are damaged ({cause}). Copy it again.") from error
        file.load_into(network)
        return network.eval()
