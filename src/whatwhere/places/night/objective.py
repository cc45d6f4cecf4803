"""CycleGAN's losses, as one sum from which each network gets only its own gradient."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.functional import l1_loss

from whatwhere.places.night.networks import Discriminator, Generator
from whatwhere.places.night.settings import Recipe


class Pool(nn.Module):
    """Once it is full, every other fake changes places with an earlier one."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size, self.images = size, list[Tensor]()

    def forward(self, fakes: Tensor) -> Tensor:
        shown = []
        for fake in fakes.detach():
            slot = int(torch.randint(max(2 * self.size, 1), ()))
            if len(self.images) < self.size:
                self.images.append(fake)
            elif slot < self.size:
                fake, self.images[slot] = self.images[slot].to(fake), fake
            shown.append(fake)
        return torch.stack(shown)

    def get_extra_state(self) -> list[Tensor]:
        return self.images

    def set_extra_state(self, state: list[Tensor]) -> None:
        self.images = list(state)


class CycleGAN(nn.Module):
    """The reference steps the generators and then the discriminators, on fakes from before that step.
    With one optimiser's settings for both, a single step on this sum is the same."""

    def __init__(self, to_day: Generator, recipe: Recipe) -> None:
        super().__init__()
        self.recipe, sides = recipe, ("day", "night")
        self.generators = nn.ModuleDict({"day": to_day, "night": Generator(recipe.settings)})
        """By what they make."""
        self.discriminators = nn.ModuleDict({side: Discriminator(recipe.settings.width) for side in sides})
        self.pools = nn.ModuleDict({side: Pool(recipe.pool) for side in sides})

    def forward(self, real: dict[str, Tensor]) -> dict[str, Tensor]:
        """`real` has a batch of "day" and one of "night"."""
        terms = {}
        for source, target in (("night", "day"), ("day", "night")):
            there, back, judge = self.generators[target], self.generators[source], self.discriminators[target]
            fake = there(real[source])
            fixed = {name: weight.detach() for name, weight in judge.named_parameters()}
            terms[f"loss adversarial {target}"] = (functional_call(judge, fixed, fake) - 1).square().mean()
            terms[f"loss cycle {source}"] = self.recipe.cycle_loss * l1_loss(back(fake), real[source])
            if weight := self.recipe.identity_loss:
                terms[f"loss identity {target}"] = weight * l1_loss(there(real[target]), real[target])
            genuine, forged = judge(torch.cat([real[target], self.pools[target](fake)])).chunk(2)
            terms[f"loss discriminator {target}"] = ((genuine - 1).square() + forged.square()).mean() / 2
        return terms
