"""A detector's settings, and the presets."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

from whatwhere.weights import Schedule, require


@dataclass(frozen=True)
class Settings:
    """All that is needed to build a network and feed it. Lengths are in the network's units: see `scale`.

    Model files store these, so a new setting's default must mean what older files did without it.
    """

    indoors: bool = True
    """Whether the up direction and the units are inferred from what rooms look like."""
    up: Literal["x", "y", "z", "-x", "-y", "-z"] = "z"
    """The up direction where it is not inferred."""
    scale: float = 1.0
    """Network units per metre. It brings small or large objects to the size of furniture."""
    voxel: float = 0.0
    """Points are averaged in cubes of this side; 0 for none."""
    points: int = 0
    """Each scan is sampled to this many points; 0 keeps all."""
    square: bool = False
    """Whether a scan is turned so that its walls follow the axes."""
    tile: float = 0.0
    """A wider scan is cut into tiles of this side; 0 for never."""
    colour: bool = False

    encoder: Literal["compact", "3dlg", "votenet"] = "3dlg"
    centres: tuple[int, ...] = (2048, 1024, 512, 256)
    """Centres per stage or, if `points` is 0, per 40,000 points."""
    radii: tuple[float, ...] = (0.2, 0.4, 0.8, 1.2)
    neighbours: tuple[int, ...] = (64, 32, 16, 16)
    widths: tuple[int, ...] = (128, 256, 256, 512)
    embedding: int = 64
    blocks: int = 2
    """Residual blocks per stage."""
    expansion: float = 1.0
    """Their hidden width, relative to the stage's."""
    interaction: Literal["dpi", "attention", "none"] = "dpi"
    context: bool = True
    """Global context aggregation."""
    seed_width: int = 256

    head: Literal["bin-free", "votenet"] = "votenet"
    proposals: int = 256
    """Vote clusters of VoteNet's head; the bin-free head has one per seed."""
    cluster_radius: float = 0.3
    heading_bins: int = 1
    iou_loss: bool = False
    """Whether VoteNet's head also learns from the axis-aligned IoU."""
    min_score: float = 0.4
    """The default threshold for reporting a box."""
    looks: int = 1
    """The default number of mirrored and shifted copies of a scan whose boxes are averaged."""

    @property
    def has_heading(self) -> bool:
        return self.head == "bin-free" or self.heading_bins > 1

    def __post_init__(self) -> None:
        stages = (self.centres, self.radii, self.neighbours, self.widths)
        require(
            len({len(values) for values in stages}) == 1,
            "centres, radii, neighbours and widths differ in length",
        )
        require(len(self.centres) >= 2, "there must be two stages or more")
        require(
            list(self.centres) == sorted(self.centres, reverse=True), "centres must fall from stage to stage"
        )
        require(self.points == 0 or self.points >= self.centres[0], "points is below the first of centres")
        require(min(*self.widths, self.embedding, self.seed_width) >= 4, "a width is below 4")
        require(max(*self.widths, self.embedding, self.seed_width) <= 2048, "a width is above 2,048")
        require(self.blocks <= 32 and self.points <= 1e7, "blocks is above 32, or points above 10 million")
        sizes = (self.scale, self.expansion, self.proposals, self.cluster_radius, self.heading_bins)
        require(min(*sizes, *self.centres, *self.radii, *self.neighbours) > 0, "a size or count is 0")
        require(self.encoder == "3dlg" or self.interaction != "attention", "attention needs encoder=3dlg")
        require(
            self.encoder != "compact" or self.interaction == "none", "encoder=compact needs interaction=none"
        )


@dataclass(frozen=True)
class Augmentation:
    flip_x: bool = True
    flip_y: bool = True
    rotate: float = 5.0
    """Largest turn either way, in degrees."""
    spin: float = 0.0
    """Share of scans that are turned to any heading. If not 0, all are turned by quarter turns too."""
    stretch: float = 0.0
    """Largest relative change of size."""
    tilt: float = 0.0
    """Largest error of the up direction, in degrees."""


@dataclass(frozen=True)
class Recipe:
    settings: Settings
    augmentation: Augmentation
    schedule: Schedule
    reuse: int = 3
    """How often each simulated room is shown."""
    keep_classes: bool = True
    """Whether fine-tuning keeps the starting model's classes that the labels lack."""
    rehearse: float = 0.5
    """The share of simulated rooms among the samples when a model of rooms is fine-tuned."""
    norm_halvings: int = 0
    """If not 0, batch normalisation's momentum starts at 0.5 and is halved this often over the run."""


_ROOMS = Recipe(
    Settings(
        voxel=0.05,
        square=True,
        tile=10.0,
        encoder="compact",
        centres=(5000, 1800, 480, 130),
        radii=(0.2, 0.3, 0.55, 1.1),
        neighbours=(64, 12, 12, 12),
        widths=(64, 128, 160, 192),
        blocks=2,
        expansion=2.0,
        interaction="none",
        seed_width=128,
        head="bin-free",
        min_score=0.6,
        looks=2,
    ),
    Augmentation(rotate=2.0, spin=0.1, stretch=0.08, tilt=0.8),
    Schedule(epochs=500, optimizer="muon", rate=4e-3, weight_decay=0.05, clip=5, warmup=0.01, fade=0.8),
)
_SCANNET = Settings(points=40_000)
_SUNRGBD = Settings(points=20_000, heading_bins=12)
_SCANNET_CHANGES = Augmentation()
_SUNRGBD_CHANGES = Augmentation(flip_y=False, rotate=30.0, stretch=0.15)
_VOTENET_SCHEDULE = Schedule(
    epochs=180, batch=8, optimizer="adam", milestones=(80 / 180, 120 / 180, 160 / 180)
)


def _votenet(settings: Settings) -> Settings:
    return replace(
        settings, encoder="votenet", widths=(128, 256, 256, 256), interaction="none", context=False
    )


PRESETS = {
    "rooms": _ROOMS,
    # The paper's epochs each repeat the data five times.
    "3dlg-scannet": Recipe(
        replace(_SCANNET, iou_loss=True),
        _SCANNET_CHANGES,
        Schedule(epochs=240, batch=5, weight_decay=0.1, clip=10, milestones=(0.25, 0.5, 0.75), drop=0.2),
    ),
    "3dlg-sunrgbd": Recipe(
        replace(_SUNRGBD, neighbours=(16, 16, 16, 16), blocks=1, expansion=0.5),
        _SUNRGBD_CHANGES,
        Schedule(epochs=180, batch=4, weight_decay=0.05, clip=10, milestones=(1 / 3, 2 / 3), drop=0.2),
    ),
    "votenet-scannet": Recipe(_votenet(_SCANNET), _SCANNET_CHANGES, _VOTENET_SCHEDULE, norm_halvings=9),
    "votenet-sunrgbd": Recipe(_votenet(_SUNRGBD), _SUNRGBD_CHANGES, _VOTENET_SCHEDULE, norm_halvings=9),
}
