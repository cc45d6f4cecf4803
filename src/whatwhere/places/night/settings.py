"""What a translator is made of, how it is trained, and the presets."""

from __future__ import annotations

from dataclasses import dataclass, field

from whatwhere.weights import Schedule, require


@dataclass(frozen=True)
class Settings:
    width: int = 64
    """Channels of the first layer."""
    blocks: int = 9
    skip: bool = False
    """The generator learns a change to its input, so that a short run cannot lose the scene."""
    side: int = 286
    """Images are resized until their shorter side has so many pixels."""
    dark: float = 0.0
    """If not zero, an image is night when its mean, from 0 to 1, is below this. Otherwise a test that was
    fitted on the training images decides."""

    def __post_init__(self) -> None:
        require(self.width >= 1 and self.side >= 32, "width must be above 0, and side at least 32")


@dataclass(frozen=True)
class Recipe:
    settings: Settings = field(default_factory=Settings)
    schedule: Schedule = field(
        default=Schedule(epochs=200, batch=1, optimizer="adam", rate=2e-4, momentum=0.5, fade=0.5)
    )
    crop: int = 256
    cycle_loss: float = 10.0
    identity_loss: float = 5.0
    pool: int = 50
    """Earlier fakes that the discriminators go on seeing."""

    def __post_init__(self) -> None:
        require(32 <= self.crop <= self.settings.side, "crop must be from 32 to side")


PRESETS = {
    "compact": Recipe(
        Settings(width=16, blocks=3, skip=True, side=180),
        Schedule(steps=2000, batch=1, optimizer="adam", rate=4e-4, momentum=0.5, fade=0.5, workers=2),
        crop=96,
    ),
    "cyclegan": Recipe(),
}
