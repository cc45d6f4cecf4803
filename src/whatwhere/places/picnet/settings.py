"""What a PIC-Net is made of, how it is trained, and the presets."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from whatwhere.weights import Schedule, override, require


@dataclass(frozen=True)
class Preparation:
    """From a scan in metres to the network's points."""

    points: int = 4096
    reach: float = 40.0
    """Points farther from the sensor are dropped; 0 for none."""
    ground: float = 0.5
    """Points this close to the ground's plane are dropped; 0 for none."""
    metric: bool = False
    """Divide by `reach`. Otherwise, as the benchmark does, centre and scale to a mean radius of 0.5."""

    def __post_init__(self) -> None:
        require(self.points >= 128, "points must be at least 128")
        require(self.reach > 0 or not self.metric, "metric needs a reach")


@dataclass(frozen=True)
class Settings:
    """All that a model file needs beside its weights."""

    cloud: Literal["pointnet", "lpd", "none"] = "lpd"
    image: Literal["resnet50", "dinov2", "none"] = "resnet50"
    point_attention: bool = True
    pixel_attention: bool = True
    local_attention: bool = True
    global_attention: bool = True
    image_pooling: Literal["vlad", "mean"] = "vlad"
    clusters: int = 64
    descriptor: int = 256
    """Values per branch."""
    widths: tuple[int, ...] = (64, 128, 1024)
    """Of the cloud branch: its early layers, then its last two."""
    transforms: bool = True
    """PointNet's learnt alignments."""
    batch_norm: bool = False
    """In the cloud branch's plain layers, where the references have none."""
    neighbours: int = 20
    """In LPD-Net's two graphs."""
    image_size: tuple[int, ...] = (320, 240)
    """Width and height."""
    stages: int = 4
    """Of ResNet-50's four."""
    preparation: Preparation = field(default_factory=Preparation)

    def __post_init__(self) -> None:
        require(bool(self.sensors), "cloud and image cannot both be none")
        require(len(self.widths) == 3 and min(self.widths) >= 4, "widths must be three numbers from 4")
        require(min(self.clusters, self.descriptor) >= 2, "clusters and descriptor must be at least 2")
        require(1 <= self.neighbours <= 100, "neighbours must be from 1 to 100")
        require(
            len(self.image_size) == 2 and min(self.image_size) >= 32, "image_size needs two sides from 32"
        )
        require(1 <= self.stages <= 4, "stages must be from 1 to 4")

    @property
    def sensors(self) -> tuple[str, ...]:
        return tuple(sensor for sensor in ("image", "cloud") if getattr(self, sensor) != "none")


@dataclass(frozen=True)
class Recipe:
    settings: Settings = field(default_factory=Settings)
    schedule: Schedule = field(
        default=Schedule(
            epochs=20, batch=2, optimizer="adam", rate=5e-5, milestones=(0.25, 0.5, 0.75), drop=0.9
        )
    )
    """A sample is one tuple: a query with its positives and, for the quadruplet loss, its negatives."""
    loss: Literal["quadruplet", "smooth-ap"] = "quadruplet"
    same_place: float = 10.0
    """Metres within which a frame is a positive."""
    other_place: float = 50.0
    """Metres beyond which it is a negative."""
    near: float = 25.0
    """Metres within which validation counts an answer as right."""
    positives: int = 2
    negatives: int = 18
    margins: tuple[float, ...] = (0.5, 0.2)
    hard_negatives: int = 10
    mining_start: float = 0.3
    """The share of the run after which negatives are mined."""
    mining_pool: int = 4000
    mining_steps: int = 700
    """Updates after which the descriptors that mining uses are made anew."""
    temperature: float = 0.01
    truncation: int = 4
    """The nearest positives that Smooth-AP ranks."""
    fused_loss: float = 1.0
    image_loss: float = 0.0
    cloud_loss: float = 0.0
    sensor_dropout: float = 0.0
    """The share of frames that are fused with one sensor missing."""
    wrong_images: float = 0.0
    """The share that are fused with another place's image. The image branch learns its training places by
    heart, and global attention would otherwise trust it more than it deserves elsewhere."""
    patch_dropout: float = 0.0
    """The share of an image's local features that pooling does not see."""
    turn: float = 0.0
    """Clouds are turned about z by up to so many degrees."""
    reverse: float = 0.0
    """The share of clouds that are also turned by half a turn, as if driven the other way."""
    shift: float = 0.0
    """They are shifted by up to so much of their cube's half side."""
    mirror: bool = False
    """All the clouds of a batch may be mirrored alike, which makes new places of them."""
    frozen: bool = False
    """The image trunk keeps its weights, and its features are computed once."""
    chunk: int = 0
    """If not zero, frames pass through in chunks that are recomputed for the gradient, to save memory."""

    def __post_init__(self) -> None:
        require(0 < self.same_place <= self.other_place, "same_place must be from above 0 to other_place")
        require(min(self.positives, self.negatives) >= 1, "positives and negatives must be at least 1")
        require(min(self.mining_steps, self.truncation) >= 1, "mining_steps and truncation must be above 0")
        require(len(self.margins) == 2, "margins must be two numbers")
        require(self.temperature > 0, "temperature must be above 0")
        require(max(self.sensor_dropout, self.patch_dropout) < 1, "a dropout must be below 1")
        require(self.wrong_images < 1, "wrong_images must be below 1")
        require(self.chunk == 0 or self.chunk >= 4, "chunk must be 0, or at least 4")
        require(self.loss == "quadruplet" or self.schedule.batch > 1, "smooth-ap needs a batch of 2 or more")
        alone = self.fused_loss or min(self.image_loss, self.cloud_loss) > 0
        require(bool(alone), "without fused_loss, both image_loss and cloud_loss must be above 0")


def _published() -> dict[str, Recipe]:
    def recipe(cloud: str, image: str, spatial: bool, channel: bool = False, **more: str) -> Recipe:
        attention = {"point_attention": spatial, "pixel_attention": spatial, "global_attention": channel}
        return override(Recipe(), {"cloud": cloud, "image": image, **attention, **more})

    presets = {}
    for suffix, cloud in (("pv", "pointnet"), ("lpd", "lpd")):
        for number in range(4):  # Table 2
            presets[f"pic-0{number + 1}-{suffix}"] = recipe(cloud, "resnet50", number % 2 == 1, number >= 2)
    for name, spatial in (("vlad", False), ("attvlad", True)):  # Tables 4 and 8
        presets[f"pn-{name}"] = recipe("pointnet", "none", spatial)
        presets[f"lpd-{name}"] = recipe("lpd", "none", spatial)
        presets[f"rn-{name}"] = recipe("none", "resnet50", spatial)
    return presets | {"rn": recipe("none", "resnet50", False, image_pooling="mean", local_attention="off")}


PRESETS = {
    "compact": Recipe(
        Settings(
            cloud="pointnet",
            clusters=16,
            descriptor=128,
            widths=(32, 32, 64),
            transforms=False,
            batch_norm=True,
            image_size=(128, 96),
            stages=3,
            preparation=Preparation(points=512, metric=True),
        ),
        Schedule(steps=600, batch=24, rate=2e-3, weight_decay=0.05, warmup=0.05, fade=0.7, workers=0),
        loss="smooth-ap",
        temperature=0.03,
        image_loss=1.0,
        cloud_loss=1.0,
        sensor_dropout=0.1,
        wrong_images=0.15,
        patch_dropout=0.5,
        turn=4.0,
        reverse=0.5,
        shift=0.03,
        mirror=True,
        frozen=True,
    ),
    **_published(),
}
