"""What there is to draw of a map and of the answers given with it."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image, ImageOps

from whatwhere.errors import InputError
from whatwhere.geometry.boxes import Boxes
from whatwhere.geometry.poses import Pose, transform
from whatwhere.io.frames import Frame, Recording
from whatwhere.io.images import from_jpeg
from whatwhere.places.answers import Fix
from whatwhere.places.contents import Contents
from whatwhere.places.sketch import Sketch, sketch_frame
from whatwhere.view.maps import CARDS_IN_PAGE, MapDrawing, overlay
from whatwhere.view.scene import MOST_POINTS, Card

_PLACES_DRAWN = 400
_PICTURE = (240, 180)


def draw_map(contents: Contents, title: str, fixes: Sequence[Fix], queries: Recording | None) -> MapDrawing:
    """Without any poses, the places are laid along a line in their order."""
    places, rows = contents.places, {place.name: row for row, place in enumerate(contents.places)}
    if not places:
        raise InputError(f"{contents.store.path}: has no places to show; add a recording")
    answered = [fix for fix in fixes if fix.candidates]
    if stranger := next((fix for fix in answered if fix.candidates[0].place not in rows), None):
        raise InputError(
            f"{contents.store.path}: has no place {stranger.candidates[0].place!r}; "
            "give the map that the answers were found in"
        )
    posed = {row: place.pose.position for row, place in enumerate(places) if place.pose}
    positions = posed or {row: (row, 0, 0) for row in range(len(places))}
    names = {recording.id: recording.name for recording in contents.store.recordings()}
    trajectories: dict[str, list[tuple[float, ...]]] = {}
    for row, position in positions.items():
        trajectories.setdefault(names[places[row].recording], []).append(position)
    ends = {
        number: end
        for number, fix in enumerate(answered)
        if fix.found and (end := positions.get(rows.get(fix.place or "", -1)))
    }
    links = [((answered[number].pose or Pose(end)).position, end) for number, end in ends.items()]
    link_of = {number: link for link, number in enumerate(ends)}
    readers = {shot.name: shot.read for shot in queries or ()}
    cards = (
        _card(
            fix,
            contents.sketch(rows[fix.candidates[0].place]),
            readers.get(fix.query or ""),
            link_of.get(number),
        )
        for number, fix in list(enumerate(answered))[:: len(answered) // CARDS_IN_PAGE + 1]
    )
    objects = contents.objects or Boxes()
    return MapDrawing(
        title,
        {name: np.array(line, float) for name, line in trajectories.items()},
        _points(contents),
        objects.up or _up(contents),
        "m" if posed else "place number",
        np.reshape(links, (-1, 2, 3)),
        tuple(answered[number].confidence for number in ends),
        tuple(cards),
        objects,
        f"{sum(fix.found for fix in fixes)} of {len(fixes)} queries found" if fixes else "",
    )


def _points(contents: Contents) -> np.ndarray:
    oriented = [row for row, place in enumerate(contents.places) if place.pose and place.pose.rotation]
    oriented, clouds = oriented[:: len(oriented) // _PLACES_DRAWN + 1], [np.empty((0, 3))]
    for row in oriented:
        sketch, world_from_sensor = contents.sketch(row), contents.places[row].world_from_sensor
        if (shape := sketch.scan or sketch.relief) and world_from_sensor is not None:
            step = len(shape.points) * len(oriented) // MOST_POINTS + 1
            clouds.append(transform(world_from_sensor, shape.points[::step]))
    return np.vstack(clouds)


def _up(contents: Contents) -> tuple[float, float, float]:
    """z, unless the sensors' own up is mostly far from it, as in a world that is a camera's first frame."""
    posed = [(place, place.world_from_sensor) for place in contents.places[:2000]]
    ups = (
        pose[:3, 2] if "cloud" in place.sensors else -pose[:3, 1] for place, pose in posed if pose is not None
    )
    up = sum(ups, np.zeros(3))
    if up[2] >= 0.5 * np.linalg.norm(up):
        return (0, 0, 1)
    if not contents.sensors["depth"]:
        # Other sensors' axes are less certain, so the route must also be flatter that way.
        positions = np.array([pose[:3, 3] for _, pose in posed if pose is not None])
        if np.ptp(positions @ up) >= 0.5 * np.ptp(positions[:, 2]) * np.linalg.norm(up):
            return (0, 0, 1)
    x, y, z = up / np.linalg.norm(up)
    return x, y, z


def _card(fix: Fix, place: Sketch, read: Callable[[], Frame] | None, link: int | None) -> Card:
    """The query's image, the place's, and their geometry from above, as far as there are any."""
    frame = read() if read else Frame()
    query, parts = sketch_frame(frame, sensors=("cloud", "depth")), []
    if place.thumbnail is not None:
        parts += [image for image in (frame.image, from_jpeg(place.thumbnail)) if image is not None]
    if theirs := place.scan or place.relief:
        mine = query.scan if place.scan else query.relief
        motion = np.eye(4) if fix.place_from_sensor is None else fix.place_from_sensor
        axes, centre = ([0, 1], 0) if place.scan else ([0, 2], np.array([0, place.reach]))
        moved = transform(motion, mine.points)[:, axes] - centre if mine else None
        parts.append(overlay(theirs.points[:, axes] - centre, moved, 1.3 * place.reach))
    tiles = [np.asarray(ImageOps.pad(Image.fromarray(part), _PICTURE, color="white")) for part in parts]
    name = fix.candidates[0].place
    verdict = f"is at {name}" if fix.found else f"is {fix.reason}; best {name}"
    picture = np.hstack(tiles) if tiles else np.zeros((*_PICTURE[::-1], 3), np.uint8)
    return Card(f"{fix.query} {verdict} ({fix.confidence:.2f})", picture, fix.confidence, link)
