"""The map's SQLite file. `docs/locating.md` describes the format."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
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
_SCHEMA = f"""
PRAGMA application_id = {APPLICATION};
PRAGMA user_version = {FORMAT_VERSION};
BEGIN;
CREATE TABLE facts (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE models (role TEXT PRIMARY KEY, kind TEXT NOT NULL, data BLOB NOT NULL);
CREATE TABLE recordings (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, fingerprint TEXT UNIQUE NOT NULL,
    map_from_recording TEXT, complete INTEGER NOT NULL);
CREATE TABLE places (
    id INTEGER PRIMARY KEY, name TEXT UNIQUE NOT NULL, recording INTEGER NOT NULL REFERENCES recordings,
    frame TEXT NOT NULL, sensors TEXT NOT NULL, x REAL, y REAL, z REAL, qx REAL, qy REAL, qz REAL, qw REAL);
CREATE TABLE sketches (place INTEGER PRIMARY KEY REFERENCES places, data BLOB NOT NULL);
CREATE TABLE vectors (
    place INTEGER NOT NULL REFERENCES places, channel TEXT NOT NULL, data BLOB NOT NULL,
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
        with atomic_write(path) as temporary, self._explained(), closing(sqlite3.connect(temporary)) as copy:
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
        value = self._one("SELECT value FROM facts WHERE key = ?", key)
        return default if value is None else json.loads(value)

    def set_fact(self, key: str, value: Any) -> None:
        self._db.execute("REPLACE INTO facts VALUES (?, ?)", (key, json.dumps(value)))

    def model(self, role: str) -> tuple[str, bytes] | None:
        return self._db.execute("SELECT kind, data FROM models WHERE role = ?", (role,)).fetchone()

    def model_kind(self, role: str) -> str | None:
        return self._one("SELECT kind FROM models WHERE role = ?", role)

    def set_model(self, role: str, kind: str, data: bytes) -> None:
        self._db.execute("REPLACE INTO models VALUES (?, ?, ?)", (role, kind, data))

    def recordings(self) -> list[StoredRecording]:
        return [
            StoredRecording(number, name, fingerprint, moved and np.array(json.loads(moved)), bool(complete))
            for number, name, fingerprint, moved, complete in self._db.execute("SELECT * FROM recordings")
        ]

    def add_recording(self, name: str, fingerprint: str, moved: np.ndarray | None, complete: bool) -> int:
        matrix = None if moved is None else json.dumps(moved.tolist())
        values = (name, fingerprint, matrix, complete)
        self._db.execute("INSERT OR IGNORE INTO recordings VALUES (NULL, ?, ?, ?, ?)", values)
        return self._one("SELECT id FROM recordings WHERE fingerprint = ?", fingerprint)

    def complete(self, recording: int) -> None:
        self._db.execute("UPDATE recordings SET complete = 1 WHERE id = ?", (recording,))

    def frames(self, fingerprint: str) -> dict[str, int]:
        """The rows of a recording's frames, by the names that it gave them."""
        query = "SELECT frame, p.id FROM places p JOIN recordings r ON recording = r.id WHERE fingerprint = ?"
        return dict(self._db.execute(query, (fingerprint,)))

    def objects(self) -> Boxes | None:
        document = self.fact("objects")
        return document and from_document(document)

    def set_objects(self, boxes: Boxes | None) -> None:
        self.set_fact("objects", None if boxes is None else to_document(boxes))

    def places(self, first: int = 0) -> Iterator[Place]:
        query = (
            "SELECT name, recording, sensors, x, y, z, qx, qy, qz, qw FROM places WHERE id >= ? ORDER BY id"
        )
        for name, recording, sensors, *values in self._db.execute(query, (first,)):
            rotation = None if values[3] is None else tuple(values[3:])
            pose = None if values[0] is None else Pose(tuple(values[:3]), rotation)
            yield Place(name, recording, tuple(sensors.split()), pose)

    def row(self, name: str) -> int | None:
        return self._one("SELECT id FROM places WHERE name = ?", name)

    def add_place(self, name: str, recording: int, frame: str, sketch: Sketch, pose: Pose | None) -> int:
        row = self._one("SELECT coalesce(max(id) + 1, 0) FROM places")
        sensors = " ".join(sensor for sensor in SENSORS if sensor in sketch.reliability)
        values = (row, name, recording, frame, sensors, *_columns(pose))
        self._db.execute("INSERT INTO places VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", values)
        self._db.execute("INSERT INTO sketches VALUES (?, ?)", (row, sketch.to_bytes()))
        return row

    def set_pose(self, row: int, pose: Pose) -> None:
        query = "UPDATE places SET (x, y, z, qx, qy, qz, qw) = (?, ?, ?, ?, ?, ?, ?) WHERE id = ?"
        self._db.execute(query, (*_columns(pose), row))

    def sketch(self, row: int) -> Sketch:
        with self._explained():
            try:
                return Sketch.from_bytes(self._one("SELECT data FROM sketches WHERE place = ?", row))
            except (KeyError, TypeError, ValueError) as error:
                raise sqlite3.DatabaseError(f"place {row} cannot be decoded") from error

    def vectors(self, first: int = 0) -> Iterator[tuple[int, str, np.ndarray]]:
        for row, channel, data in self._db.execute("SELECT * FROM vectors WHERE place >= ?", (first,)):
            yield row, channel, np.frombuffer(data, np.int8)

    def set_vectors(self, encoded: Iterable[tuple[int, str, bytes]]) -> None:
        self._db.executemany("REPLACE INTO vectors VALUES (?, ?, ?)", encoded)

    def _one(self, query: str, *values: object) -> Any:
        rows = self._db.execute(query, values).fetchall()
        return rows[0][0] if rows else None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, SafetensorError, json.JSONDecodeError) as error:
            if isinstance(error, sqlite3.ProgrammingError):
                raise
            fix = {
                sqlite3.SQLITE_FULL: "free some space and run the command again",
                sqlite3.SQLITE_IOERR: "check the disk and its free space, and run the command again",
                sqlite3.SQLITE_BUSY: "wait for the other process that writes to it",
                sqlite3.SQLITE_READONLY: "make it and its folder writable",
                sqlite3.SQLITE_CANTOPEN: "make it and its folder writable",
            }.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, "the map is damaged: copy or build it again")
            raise InputError(f"{self.path}: {error}; {fix}") from error


def encode(row: int, vectors: Vectors) -> list[tuple[int, str, bytes]]:
    return [(row, channel, quantise(vector, np.int8)[0].tobytes()) for channel, vector in vectors.items()]


def _columns(pose: Pose | None) -> tuple[float | None, ...]:
    values = () if pose is None else (*pose.position, *(pose.rotation or ()))
    return (*values, *[None] * (7 - len(values)))
