"""The map's SQLite file. `docs/locating.md` describes the format."""

from __future__ import annotations

import json
import sqlite3
import struct
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError

from whatwhere.errors import InputError
from whatwhere.geometry.boxes import Boxes
from whatwhere.geometry.poses import Pose
from whatwhere.io.files import atomic_write, reading
from whatwhere.io.map_files import APPLICATION, is_map
from whatwhere.places.describer import Vectors
from whatwhere.places.objects import from_document, to_document
from whatwhere.places.sketch import SENSORS, Sketch, quantise

FORMAT_VERSION = 1
_PATIENCE = 120
_CHECKSUM = "checksum INTEGER NOT NULL"
"""SQLite notices damage to its own structure, but not to a pose or a descriptor."""
_SCHEMA = f"""
PRAGMA page_size = 8192;
PRAGMA application_id = {APPLICATION};
PRAGMA user_version = {FORMAT_VERSION};
BEGIN;
CREATE TABLE facts (key TEXT PRIMARY KEY, value TEXT NOT NULL, {_CHECKSUM});
CREATE TABLE models (role TEXT PRIMARY KEY, kind TEXT NOT NULL, data BLOB NOT NULL, {_CHECKSUM});
CREATE TABLE recordings (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, fingerprint TEXT UNIQUE NOT NULL,
    map_from_recording BLOB NOT NULL, complete INTEGER NOT NULL, {_CHECKSUM});
CREATE TABLE places (
    id INTEGER PRIMARY KEY, name TEXT UNIQUE NOT NULL, recording INTEGER NOT NULL REFERENCES recordings,
    frame TEXT NOT NULL, sensors TEXT NOT NULL, pose BLOB NOT NULL, {_CHECKSUM});
CREATE TABLE sketches (place INTEGER PRIMARY KEY REFERENCES places, data BLOB NOT NULL, {_CHECKSUM});
CREATE TABLE vectors (
    place INTEGER NOT NULL REFERENCES places, channel TEXT NOT NULL, data BLOB NOT NULL, {_CHECKSUM},
    PRIMARY KEY (place, channel));
COMMIT;
"""


@dataclass(frozen=True)
class Place:
    name: str
    recording: int
    """The same for places that were recorded together."""
    sensors: tuple[str, ...]
    pose: Pose | None

    @cached_property
    def world_from_sensor(self) -> np.ndarray | None:
        """(4, 4), if its orientation is known."""
        return self.pose.matrix if self.pose else None


@dataclass(frozen=True, eq=False)
class StoredRecording:
    id: int
    name: str
    fingerprint: str
    map_from_recording: np.ndarray | None
    """(4, 4), if its poses were moved to the map's origin."""
    complete: bool


class Store:
    """Rows count from 0 in the order of adding. A place is never removed, nor its sketch changed."""

    def __init__(self, path: Path | None) -> None:
        """Open a map, or make an empty one in memory."""
        self.path = path or "the map"
        if path is None:
            self._db = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
            self._db.executescript(_SCHEMA)
            return
        with reading(path, "map"):
            if not is_map(path):
                raise InputError("this is not a whatwhere map; make one with `whatwhere map build`")
        uri = f"{path.resolve().as_uri()}?mode=rw"
        with self._explained():
            self._db = sqlite3.connect(
                uri, _PATIENCE, isolation_level=None, check_same_thread=False, uri=True
            )
            self._db.execute("PRAGMA trusted_schema = OFF")
            self.version = self._one("PRAGMA user_version")
        if self.version > FORMAT_VERSION:
            self.close()
            raise InputError(f"{path}: has the newer format version {self.version}; upgrade whatwhere")

    version = FORMAT_VERSION

    def save_as(self, path: Path) -> None:
        with replacing(path) as temporary, self._explained(), closing(sqlite3.connect(temporary)) as copy:
            self._db.backup(copy)

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[None]:
        """All of the methods below run inside one. An inner transaction is part of the outer."""
        with self._explained():
            if self._db.in_transaction:
                yield
                return
            self._db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            with self._db:
                yield

    def fact(self, key: str, default: Any = None) -> Any:
        return next((json.loads(value) for _, value in self._get("facts WHERE key = ?", key)), default)

    def set_fact(self, key: str, value: Any) -> None:
        self._put("facts", key, json.dumps(value))

    def model(self, role: str) -> tuple[str, bytes] | None:
        return next(((kind, data) for _, kind, data in self._get("models WHERE role = ?", role)), None)

    def model_kind(self, role: str) -> str | None:
        return (self.model(role) or (None,))[0]

    def set_model(self, role: str, kind: str, data: bytes) -> None:
        self._put("models", role, kind, data)

    def recordings(self) -> list[StoredRecording]:
        return [
            StoredRecording(
                number, name, identity, np.reshape(_unpack(moved), (4, 4)) if moved else None, bool(done)
            )
            for number, name, identity, moved, done in self._get("recordings")
        ]

    def add_recording(self, name: str, fingerprint: str, moved: np.ndarray | None, complete: bool) -> int:
        """One that is known already keeps its entry."""
        for number, *_ in self._get("recordings WHERE fingerprint = ?", fingerprint):
            return number
        number, matrix = self._next_id("recordings"), _pack(() if moved is None else moved.ravel().tolist())
        self._put("recordings", number, name, fingerprint, matrix, int(complete))
        return number

    def complete(self, recording: int) -> None:
        for *values, _ in list(self._get("recordings WHERE id = ?", recording)):
            self._put("recordings", *values, 1)

    def frames(self, fingerprint: str) -> dict[str, int]:
        """The rows of a recording's frames, by the names that it gave them."""
        rows = self._get(
            "places WHERE recording = (SELECT id FROM recordings WHERE fingerprint = ?)", fingerprint
        )
        return {frame: row for row, _, _, frame, *_ in rows}

    def objects(self) -> Boxes | None:
        document = self.fact("objects")
        return document and from_document(document)

    def set_objects(self, boxes: Boxes | None) -> None:
        self.set_fact("objects", None if boxes is None else to_document(boxes))

    def places(self, first: int = 0) -> Iterator[Place]:
        rows = self._get("places WHERE id >= ? ORDER BY id", first)
        for expected, (row, name, recording, _, sensors, pose) in enumerate(rows, first):
            if row != expected:
                raise sqlite3.DatabaseError(f"place {expected} is missing")
            values = _unpack(pose)
            yield Place(
                name, recording, _words(sensors), Pose(values[:3], values[3:] or None) if pose else None
            )

    def row(self, name: str) -> int | None:
        return self._one("SELECT id FROM places WHERE name = ?", name)

    def add_place(self, name: str, recording: int, frame: str, sketch: Sketch, pose: Pose | None) -> int:
        row = self._next_id("places")
        sensors = " ".join(sensor for sensor in SENSORS if sensor in sketch.reliability)
        self._put("places", row, name, recording, frame, sensors, _packed_pose(pose))
        self._put("sketches", row, sketch.to_bytes())
        return row

    def set_pose(self, row: int, pose: Pose) -> None:
        for *values, _ in list(self._get("places WHERE id = ?", row)):
            self._put("places", *values, _packed_pose(pose))

    def sketch(self, row: int) -> Sketch:
        with self._explained():
            try:
                ((_, data),) = self._get("sketches WHERE place = ?", row)
                return Sketch.from_bytes(data)
            except (KeyError, TypeError, ValueError) as error:
                raise sqlite3.DatabaseError(f"place {row} cannot be decoded") from error

    def vectors(self, first: int = 0) -> Iterator[tuple[int, str, np.ndarray]]:
        for row, channel, data in self._get("vectors WHERE place >= ?", first):
            yield row, channel, np.frombuffer(data, np.int8)

    def vector(self, channel: str, row: int) -> np.ndarray | None:
        rows = self._get("vectors WHERE place = ? AND channel = ?", row, channel)
        return next((np.frombuffer(data, np.int8) for _, _, data in rows), None)

    def set_vectors(self, encoded: Iterable[tuple[int, str, bytes]]) -> None:
        for values in encoded:
            self._put("vectors", *values)

    def _put(self, table: str, *values: int | str | bytes) -> None:
        self._db.execute(
            f"REPLACE INTO {table} VALUES ({'?, ' * len(values)}?)", (*values, _checksum(values))
        )

    def _get(self, table_and_condition: str, *parameters: object) -> Iterator[list[Any]]:
        for *values, checksum in self._db.execute(f"SELECT * FROM {table_and_condition}", parameters):
            if checksum != _checksum(values):
                raise sqlite3.DatabaseError(
                    f"a row of its {table_and_condition.split()[0]} fails its checksum"
                )
            yield values

    def _next_id(self, table: str) -> int:
        return self._one(f"SELECT coalesce(max(id) + 1, 0) FROM {table}")

    def _one(self, query: str, *values: object) -> Any:
        rows = self._db.execute(query, values).fetchall()
        return rows[0][0] if rows else None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except UnicodeEncodeError as error:
            raise InputError(
                f"{self.path}: cannot hold the name {error.object!a}; rename it in UTF-8"
            ) from error
        except (sqlite3.Error, SafetensorError, json.JSONDecodeError, UnicodeDecodeError) as error:
            if isinstance(error, sqlite3.ProgrammingError):
                raise
            fix = {
                sqlite3.SQLITE_FULL: "free some space and run the command again",
                sqlite3.SQLITE_IOERR: "check the disk and its free space, and run the command again",
                sqlite3.SQLITE_BUSY: "wait for the other process that writes to it",
                sqlite3.SQLITE_READONLY: "make it and its folder writable",
                sqlite3.SQLITE_CANTOPEN: "make it and its folder writable",
            }.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, "the map is damaged: copy or build it again")
            raise InputError(f"{self.path}: {ascii(str(error))[1:-1][:120]}; {fix}") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """An `atomic_write` for maps. SQLite would apply the journal of a killed writer to the new file."""
    with atomic_write(path) as temporary:
        yield temporary
        path.with_name(f"{path.name}-journal").unlink(missing_ok=True)


def encode(row: int, vectors: Vectors) -> list[tuple[int, str, bytes]]:
    return [(row, channel, quantise(vector, np.int8)[0].tobytes()) for channel, vector in vectors.items()]


def _checksum(values: Iterable[object]) -> int:
    checksum = 0
    for value in values:
        checksum = zlib.crc32(value if isinstance(value, bytes) else str(value).encode(), checksum)
    return checksum


def _packed_pose(pose: Pose | None) -> bytes:
    return _pack(() if pose is None else (*pose.position, *(pose.rotation or ())))


def _pack(values: Sequence[float]) -> bytes:
    return struct.pack(f"<{len(values)}d", *values)


def _unpack(data: bytes) -> tuple[float, ...]:
    return struct.unpack(f"<{len(data) // 8}d", data)


@cache
def _words(text: str) -> tuple[str, ...]:
    """Cached so that a million places share one tuple."""
    return tuple(text.split())
