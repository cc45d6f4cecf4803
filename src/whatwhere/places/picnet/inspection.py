"""What a trained PIC-Net attends to, as in Figures 7 and 8."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import torch

from whatwhere.errors import InputError
from whatwhere.io.files import StrPath
from whatwhere.io.frames import Shot
from whatwhere.io.recordings import Source, open_recording
from whatwhere.places.datasets import is_oxford, open_drives
from whatwhere.places.picnet.attention import AttentionVLAD, inverse_lengths
from whatwhere.places.picnet.describer import PICNetDescriber
from whatwhere.view.plots import require_picture
from whatwhere.view.recognition import Attention, draw_attention


def view_attention(
    path: StrPath,
    recording: Source,
    model: str | Path,
    *,
    count: int = 4,
    images: StrPath | None = None,
    device: str | None = None,
) -> list[Attention]:
    """Draw the weights of `count` frames from along a recording or an Oxford layout, and return them."""
    require_picture(path)
    describer = PICNetDescriber.load(model, device)
    heads = {sensor: describer.network.head(sensor).pool for sensor in describer.settings.sensors}
    pools = {sensor: pool for sensor, pool in heads.items() if isinstance(pool, AttentionVLAD)}
    if not pools:
        raise InputError(f"{model}: has no point or pixel attention. Train pic-02 or pic-04, for example.")
    drives = (
        open_drives(recording, False, images)
        if isinstance(recording, str | Path) and is_oxford(recording)
        else None
    )
    recordings = drives.recordings if drives else (open_recording(recording),)
    shots = [shot for drive in recordings for shot in drive]
    rows = np.unique(np.linspace(0, len(shots), 2 * count + 1)[1::2].astype(int))
    frames = [_attend(describer, pools, shots[row], bool(drives and drives.prepared)) for row in rows]
    if all(frame.image is None and frame.points is None for frame in frames):
        raise InputError(
            f"{recordings[0].source}: has no usable {' or '.join(pools)} to show. Give other frames."
        )
    draw_attention(path, frames)
    return frames


@torch.no_grad()
def _attend(model: PICNetDescriber, pools: dict[str, AttentionVLAD], shot: Shot, prepared: bool) -> Attention:
    arrays = model.prepare(shot.read(), pools, prepared)
    inputs, weights = model.collate([arrays]), {}
    features = dict(model.network.features(inputs._replace(pixels=None)))
    if inputs.pixels is not None:
        features["image"] = model.network.image_trunk(inputs.pixels)
    for sensor, local in features.items():
        weights[sensor] = pools[sensor].attention(local, inverse_lengths(local))[0, ..., 0].cpu().numpy()
    return Attention(
        shot.name, arrays.get("pixels"), weights.get("image"), arrays.get("points"), weights.get("cloud")
    )
