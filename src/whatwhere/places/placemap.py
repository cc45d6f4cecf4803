"""A map of places: build it, add to it, and locate frames in it."""

from __future__ import annotations

import logging
import os
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from numpy.typing import ArrayLike

from whatwhere.errors import InputError, naming
from whatwhere.geometry.blas import serial_blas
from whatwhere.geometry.boxes import Box, Boxes
from whatwhere.geometry.poses import Pose, as_pose
from whatwhere.io.files import StrPath
from whatwhere.io.frames import Frame, Recording, Shot, as_frame
from whatwhere.io.map_files import is_map
from whatwhere.io.recordings import Source, open_recording
from whatwhere.places.answers import Fix, read_answers
from whatwhere.places.contents import Contents
from whatwhere.places.describer import Describer, FittedDescriber, Preprocessor
from whatwhere.places.keyframes import keyframes
from whatwhere.places.locating import locate
from whatwhere.places.models import Model, Night, load_describer, load_preprocessor
from whatwhere.places.objects import follow
from whatwhere.places.origins import find_origin
from whatwhere.places.patches import IMAGE_MODEL
from whatwhere.places.sequence import Track
from whatwhere.places.sketch import SENSORS, Sketch, sketch_frame
from whatwhere.places.store import Place, Store, replacing
from whatwhere.places.viewing import draw_map
from whatwhere.places.writing import Entry, add_places, fingerprint, refit, writing
from whatwhere.progress import tracked
from whatwhere.view.maps import write_map_view

_BATCH = 8
_LIVE = "live"
_log = logging.getLogger(__name__)


class PlaceMap:
    """One SQLite file. Get one from `build`, `open` or `create`, and use it from one thread at a time."""

    def __init__(self, store: Store, device: str | None = None) -> None:
        self._store, self._contents = store, Contents(store, device)

    @classmethod
    def open(cls, path: StrPath, *, device: str | None = None) -> Self:
        places = cls(Store(Path(path)), device)
        if unfinished := places.info()["unfinished"]:
            _log.warning(f"{path}: holds only a part of {unfinished[0]}; building or adding it again resumes")
        return places

    @classmethod
    def create(
        cls,
        path: StrPath | None = None,
        *,
        model: Model = None,
        night: Night = None,
        device: str | None = None,
    ) -> Self:
        """An empty map: a new file, or without a path one in memory, which `save` can write later."""
        describer, preprocessor = load_describer(model, device), load_preprocessor(night, device)
        places = cls(Store(None), device)
        with places._store.transaction(write=True):
            places._store.set_fact("image_model", IMAGE_MODEL)
            places._store.set_model("describer", describer.kind, describer.to_bytes())
            if preprocessor:
                places._store.set_model("preprocessor", preprocessor.kind, preprocessor.to_bytes())
        if path is not None:
            with places:
                places.save(path)
            places = cls.open(path, device=device)
        places._contents.refresh()
        places._contents.describer, places._contents.preprocessor = describer, preprocessor
        return places

    @classmethod
    def build(
        cls,
        recording: Source,
        path: StrPath | None = None,
        *,
        model: Model = None,
        night: Night = None,
        overwrite: bool = False,
        keyframe_distance: float | None = None,
        device: str | None = None,
    ) -> Self:
        """Map a recording. A build that was interrupted resumes; any other file at `path` is refused.

        With `overwrite`, a map at `path` is replaced once the new one is complete. `model` is a trained
        PIC-Net, and `night` turns night images into day, here and in every query. The map holds both.
        """
        if path is not None and overwrite and is_map(Path(path)):
            with replacing(Path(path)) as temporary:
                temporary.unlink()
                cls.build(
                    recording,
                    temporary,
                    model=model,
                    night=night,
                    keyframe_distance=keyframe_distance,
                    device=device,
                ).close()
            return cls.open(path, device=device)
        recording = open_recording(recording)
        describer, preprocessor = load_describer(model, device), load_preprocessor(night, device)
        if path is not None and is_map(Path(path)):
            places = cls(Store(Path(path)), device)
            if not places._resumes(recording, describer, preprocessor):
                places.close()
                raise InputError(
                    f"{path}: is a map already; extend it with `map add`, or replace it with --overwrite"
                )
            _log.info(f"{path}: resuming after {len(places)} places")
        else:
            places = cls.create(path, model=describer, night=preprocessor, device=device)
        try:
            places.add_recording(recording, keyframe_distance=keyframe_distance)
        except InputError:
            empty = len(places) == 0
            places.close()
            if empty and path is not None:
                Path(path).unlink()
            raise
        return places

    def add(
        self,
        name: str,
        *,
        image: ArrayLike | None = None,
        cloud: ArrayLike | None = None,
        depth: ArrayLike | None = None,
        intrinsics: ArrayLike | None = None,
        world_from_sensor: Pose | ArrayLike | None = None,
    ) -> str:
        """Store one frame, given as for `locate`, and return its name in the map.

        The pose is a (4, 4) matrix, x y z, or x y z qx qy qz qw, and is taken as it is.
        """
        pose = None if world_from_sensor is None else as_pose(world_from_sensor)
        entry = Entry(str(name), *self._prepare(as_frame(image, cloud, depth, intrinsics), SENSORS), pose)
        with writing(self._contents):
            recording = self._store.add_recording(_LIVE, _LIVE, None, complete=True)
            return add_places(self._contents, recording, _LIVE, [entry])[0]

    def add_recording(
        self, recording: Source, *, trust_poses: bool = False, keyframe_distance: float | None = None
    ) -> int:
        """Store the frames of a recording that the map does not have yet, and return their number.

        Its poses are checked against the places that it revisits. From another origin they are moved to
        the map's, or refused if that cannot be done; `trust_poses` skips this. A long recording is thinned
        to keyframes, `keyframe_distance` metres apart if that is given; 0 keeps every frame. Frames that
        cannot be read raise an error once the others are stored.
        """
        recording, store, contents = open_recording(recording), self._store, self._contents
        identity, recording = fingerprint(recording), keyframes(recording, keyframe_distance)
        with store.transaction():
            contents.refresh()
            begun = next((known for known in store.recordings() if known.fingerprint == identity), None)
            stored = store.frames(identity)
        moved = begun.map_from_recording if begun else None
        if not begun and not trust_poses:
            moved = find_origin(contents, recording, self._probe)
        with writing(contents):
            number = store.add_recording(recording.name, identity, moved, complete=False)
        shots, batch, blank, errors = [shot for shot in recording if shot.name not in stored], [], 0, []
        for shot in tracked(shots, "Mapping"):
            try:
                frame = shot.read()
            except InputError as error:
                errors.append(str(error))
            else:
                pose = shot.pose.moved(moved) if shot.pose and moved is not None else shot.pose
                batch.append(Entry(shot.name, *self._prepare(frame, SENSORS), pose))
                blank += not batch[-1].sketch.reliability
            if len(batch) == _BATCH or shot is shots[-1]:
                add_places(contents, number, recording.name, batch)
                batch = []
        if blank:
            _log.warning(f"{recording.source}: {blank} frames are blank or empty, and can never be found")
        with writing(contents):
            refit(contents, growth=1.05)
            if not errors:
                store.complete(number)
        if errors:
            raise InputError(
                f"{errors[0]}. {len(errors)} frames could not be read and {len(shots) - len(errors)} were "
                "stored; the same command resumes"
            )
        return len(shots)

    def locate(
        self,
        *,
        image: ArrayLike | None = None,
        cloud: ArrayLike | None = None,
        depth: ArrayLike | None = None,
        intrinsics: ArrayLike | None = None,
        skip_recent: int = 0,
        track: Track | None = None,
    ) -> Fix:
        """Where a frame was taken, from any of its sensors.

        `image` is (H, W, 3) RGB or (H, W) grey. `cloud` is (N, 3) metres in the sensor's frame, z roughly
        vertical. `depth` is (H, W) float metres or uint16 millimetres, with its (3, 3) `intrinsics`.
        `skip_recent` leaves out the places added last, as closing loops needs. Consecutive frames that
        share a `track` inform each other.
        """
        if skip_recent < 0:
            raise InputError(f"skip_recent is {skip_recent}; give a number of places, 0 or more")
        return self._locate(as_frame(image, cloud, depth, intrinsics), skip_recent, track)

    def locate_recording(self, recording: Source, *, sequence: bool = False) -> Iterator[Fix]:
        """One answer a frame, as they come. A frame that cannot be used gets one with its `error`."""
        recording, track = open_recording(recording), Track() if sequence else None
        for shot in tracked(recording.shots, "Locating"):
            try:
                frame = shot.read()
                with naming(recording.source):
                    self._require_sensor(frame)
            except InputError as error:
                yield Fix(False, reason="error", query=shot.name, error=str(error))
            else:
                yield replace(self._locate(frame, 0, track), query=shot.name)

    def update_poses(self, world_from_sensor: Mapping[str, Pose | ArrayLike]) -> None:
        """Replace stored poses by place name, as after optimising a pose graph: all of them, or none.

        Each of the map's objects moves with the place nearest to it.
        """
        with writing(self._contents):
            before = [place.pose for place in self._contents.places]
            for name, pose in world_from_sensor.items():
                if (row := self._store.row(name)) is None:
                    raise InputError(f"{self._store.path}: has no place {name!r}; use the names that it gave")
                with naming(f"place {name!r}"):
                    self._store.set_pose(row, as_pose(pose))
            self._contents.revise("poses")
            if objects := self.objects:
                self.set_objects(follow(objects, before, [place.pose for place in self.places]))

    def poses_of(self, recording: Source) -> dict[str, Pose]:
        """World from sensor as stored, by a recording's own names, for its frames that became places."""
        identity = fingerprint(open_recording(recording))
        with self._store.transaction():
            places, rows = self.places, self._store.frames(identity)
        return {name: pose for name, row in rows.items() if (pose := places[row].pose)}

    @property
    def objects(self) -> Boxes | None:
        """Labelled boxes in the map's frame, in metres. None if the map was built without objects."""
        self._contents.refresh()
        return self._contents.objects

    def set_objects(self, boxes: Iterable[Box] | None) -> None:
        """Replace all of the map's objects at once."""
        objects = boxes if boxes is None or isinstance(boxes, Boxes) else Boxes(tuple(boxes))
        with writing(self._contents):
            self._store.set_objects(objects)
            self._contents.revise("objects")
            self._contents.refresh()  # Reading them back checks them, while they can still be refused.

    @property
    def places(self) -> Sequence[Place]:
        """In the order of adding."""
        self._contents.refresh()
        return tuple(self._contents.places)

    def info(self) -> dict[str, Any]:
        with self._store.transaction():
            places, recordings = self.places, self._store.recordings()
            poses = [place.pose for place in places if place.pose]
            axes = list(zip(*(pose.position for pose in poses), strict=True))
            return {
                "places": len(places),
                "sensors": dict(self._contents.sensors),
                "positions": len(poses),
                "orientations": sum(pose.rotation is not None for pose in poses),
                "min": list(map(min, axes)) or None,
                "max": list(map(max, axes)) or None,
                "objects": None if self.objects is None else len(self.objects),
                "recordings": [recording.name for recording in recordings],
                "unfinished": [recording.name for recording in recordings if not recording.complete] or None,
                "describer": self._store.model_kind("describer"),
                "preprocessor": self._store.model_kind("preprocessor"),
                "image_model": self._store.fact("image_model") if self._contents.sensors["image"] else None,
                "format": self._store.version,
            }

    def view(
        self, path: StrPath, answers: StrPath | Iterable[Fix] = (), queries: Source | None = None
    ) -> None:
        """Draw the map as an offline page (.html) or a picture (.png).

        `answers`, or a file of them, are joined to their places. With the recording that they answer,
        each query is also shown beside its match.
        """
        fixes = read_answers(answers) if isinstance(answers, str | os.PathLike) else list(answers)
        recording = None if queries is None else open_recording(queries)
        self._contents.refresh()
        write_map_view(path, draw_map(self._contents, Path(self._store.path).name, fixes, recording))

    def save(self, path: StrPath) -> None:
        """Write a copy to a new file."""
        if Path(path).exists():
            raise InputError(f"{path}: exists already; choose another name, or delete it")
        self._store.save_as(Path(path))

    def close(self) -> None:
        self._store.close()

    def __len__(self) -> int:
        self._contents.refresh()
        return len(self._contents.places)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    @serial_blas()
    def _prepare(self, frame: Frame, sensors: Container[str]) -> tuple[Frame, Sketch]:
        if frame.image is not None and "image" in sensors and self._contents.preprocessor:
            frame = replace(frame, image=self._contents.preprocessor(frame.image))
        return frame, sketch_frame(frame, self._contents.device, sensors)

    def _require_sensor(self, frame: Frame) -> None:
        self._contents.refresh()
        given = [sensor for sensor in SENSORS if getattr(frame, sensor) is not None]
        if (mapped := self._contents.sensors) and not mapped.keys() & given:
            raise InputError(
                f"the query has {' and '.join(given)} but {self._store.path} has only "
                f"{' and '.join(mapped)}; query with a sensor that was mapped"
            )

    def _locate(self, frame: Frame, skip_recent: int, track: Track | None) -> Fix:
        self._require_sensor(frame)
        return self._search(*self._prepare(frame, self._contents.sensors or SENSORS), skip_recent, track)

    @serial_blas()
    def _search(self, frame: Frame, sketch: Sketch, skip_recent: int = 0, track: Track | None = None) -> Fix:
        contents = self._contents
        with self._store.transaction():
            contents.refresh(vectors=True)
            return locate(contents, frame, sketch, max(len(contents.places) - skip_recent, 0), track)

    def _probe(self, shot: Shot) -> tuple[Fix, float]:
        frame, sketch = self._prepare(shot.read(), self._contents.sensors)
        return self._search(frame, sketch), sketch.reach

    def _resumes(self, recording: Recording, describer: Describer, preprocessor: Preprocessor | None) -> bool:
        with self._store.transaction():
            begun = [(known.fingerprint, known.complete) for known in self._store.recordings()]
            stored = [self._store.model(role) for role in ("describer", "preprocessor")]
        wanted = [model and (model.kind, model.to_bytes()) for model in (describer, preprocessor)]
        if isinstance(describer, FittedDescriber) and stored[0] and stored[0][0] == describer.kind:
            wanted[0] = stored[0]
        return stored == wanted and begun in ([], [(fingerprint(recording), False)])
