"""The commands that make, extend and inspect maps."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import whatwhere as ww
from whatwhere.cli import options
from whatwhere.cli.detection import print_boxes
from whatwhere.cli.files import print_facts
from whatwhere.cli.picnet import Night
from whatwhere.cli.places import DepthScale, Intrinsics, Map, Model, Topics
from whatwhere.errors import InputError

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
Detector = Annotated[str, typer.Option(help=f"What finds the objects. {options.MODEL_HELP}")]


def build(
    recording: Recording,
    output: Annotated[Path, typer.Option("--output", "-o", help="The map. An interrupted build resumes.")],
    model: Model = None,
    night: Night = None,
    objects: Annotated[bool, typer.Option("--objects", help="Also find and store the objects.")] = False,
    detector: Detector = "rooms",
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace a map of that name.")] = False,
    keyframe_distance: KeyframeDistance = None,
    topics: Topics = None,
    intrinsics: Intrinsics = None,
    depth_scale: DepthScale = None,
    device: options.Device = None,
) -> None:
    """Make a map from a recording."""
    make = partial(ww.map_with_objects, detector=detector) if objects else ww.PlaceMap.build
    with make(
        ww.open_recording(recording, topics=topics or (), intrinsics=intrinsics, depth_scale=depth_scale),
        output,
        model=model,
        night=night,
        overwrite=overwrite,
        keyframe_distance=keyframe_distance,
        device=device,
    ) as places:
        typer.echo(f"{output}: {len(places)} places{_count_objects(places)}", err=True)


def add(
    path: Map,
    recording: Recording,
    trust_poses: Annotated[
        bool, typer.Option("--trust-poses", help="Do not check the poses against revisited places.")
    ] = False,
    objects: Annotated[
        bool, typer.Option("--objects", help="Look for objects even if the map has none yet.")
    ] = False,
    detector: Detector = "rooms",
    keyframe_distance: KeyframeDistance = None,
    topics: Topics = None,
    intrinsics: Intrinsics = None,
    depth_scale: DepthScale = None,
    device: options.Device = None,
) -> None:
    """Add a recording to a map."""
    with ww.PlaceMap.open(path, device=device) as places:
        frames = ww.open_recording(
            recording, topics=topics or (), intrinsics=intrinsics, depth_scale=depth_scale
        )
        added = places.add_recording(frames, trust_poses=trust_poses, keyframe_distance=keyframe_distance)
        # Repeating the last recording finishes an interrupted update; an older one would undo later ones.
        if objects or (
            places.objects is not None and (added or places.info()["recordings"][-1] == frames.name)
        ):
            ww.update_objects(places, frames, detector=detector, device=device)
        news = f"added {added} places" if added else f"has every frame of {recording} already"
        typer.echo(f"{path}: {news}; {len(places)} in all{_count_objects(places)}", err=True)


def info(
    path: Map, as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False
) -> None:
    """Say what a map holds."""
    with ww.PlaceMap.open(path) as places:
        print_facts(places.info(), as_json)


def objects(
    path: Map,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A box file, .json or .csv.")] = None,
) -> None:
    """List a map's objects, in the map's frame."""
    with ww.PlaceMap.open(path) as places:
        boxes = places.objects
    if boxes is None:
        raise InputError(f"{path}: has no objects; find them with `map add {path} RECORDING --objects`")
    if output is None:
        print_boxes(boxes)
    else:
        ww.io.require_replaceable(output)
        ww.io.write_boxes(output, boxes)


def _count_objects(places: "ww.PlaceMap") -> str:
    return "" if places.objects is None else f", {len(places.objects)} objects"
