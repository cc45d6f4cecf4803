"""The commands that make, extend and inspect maps."""

from pathlib import Path
from typing import Annotated

import typer

import whatwhere as ww
from whatwhere.cli import options
from whatwhere.cli.files import print_facts
from whatwhere.cli.picnet import Night
from whatwhere.cli.places import DepthScale, Intrinsics, Map, Model, Topics

Recording = Annotated[
    Path, typer.Argument(help="A folder of images, clouds or depth, a data set's sequence, a bag or a video.")
]
KeyframeDistance = Annotated[
    float | None,
    typer.Option(
        min=0,
        help="Metres between the frames that are kept; 0 keeps all.",
        show_default="long recordings are thinned by how far the sensor sees",
    ),
]


def build(
    recording: Recording,
    output: Annotated[Path, typer.Option("--output", "-o", help="The map. An interrupted build resumes.")],
    model: Model = None,
    night: Night = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace a map of that name.")] = False,
    keyframe_distance: KeyframeDistance = None,
    topics: Topics = None,
    intrinsics: Intrinsics = None,
    depth_scale: DepthScale = None,
    device: options.Device = None,
) -> None:
    """Make a map from a recording."""
    with ww.PlaceMap.build(
        ww.open_recording(recording, topics=topics or (), intrinsics=intrinsics, depth_scale=depth_scale),
        output,
        model=model,
        night=night,
        overwrite=overwrite,
        keyframe_distance=keyframe_distance,
        device=device,
    ) as places:
        typer.echo(f"{output}: {len(places)} places", err=True)


def add(
    path: Map,
    recording: Recording,
    trust_poses: Annotated[
        bool, typer.Option("--trust-poses", help="Do not check the poses against revisited places.")
    ] = False,
    keyframe_distance: KeyframeDistance = None,
    topics: Topics = None,
    intrinsics: Intrinsics = None,
    depth_scale: DepthScale = None,
    device: options.Device = None,
) -> None:
    """Add a recording to a map."""
    with ww.PlaceMap.open(path, device=device) as places:
        added = places.add_recording(
            ww.open_recording(recording, topics=topics or (), intrinsics=intrinsics, depth_scale=depth_scale),
            trust_poses=trust_poses,
            keyframe_distance=keyframe_distance,
        )
        news = f"added {added} places" if added else f"has every frame of {recording} already"
        typer.echo(f"{path}: {news}; {len(places)} in all", err=True)


def info(
    path: Map, as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False
) -> None:
    """Say what a map holds."""
    with ww.PlaceMap.open(path) as places:
        print_facts(places.info(), as_json)
