"""What `locate` answers, in Python and as lines of JSON."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from whatwhere.geometry.boxes import Box
from whatwhere.geometry.poses import Pose, as_pose
from whatwhere.io.files import StrPath, atomic_write, reading
from whatwhere.places.objects import parse_box
from whatwhere.places.registration import Fit


@dataclass(frozen=True)
class Candidate:
    place: str
    score: float
    """From 0 to 1. It ranks the candidates of one query."""


@dataclass(frozen=True, eq=False)
class Fix:
    """Where a frame was taken. All that describes the place is None unless it was found."""

    found: bool
    confidence: float = 0.0
    """From 0 to 1, and at least 0.5 when found. It orders answers, and is not a probability."""
    candidates: tuple[Candidate, ...] = ()
    """Best first, found or not."""
    place: str | None = None
    pose: Pose | None = None
    """The query's own, given geometry and a map with orientations; else the place's, if it has one."""
    place_from_sensor: np.ndarray | None = None
    """(4, 4) in metres, where geometry was registered. It does not depend on the stored poses."""
    fit: Fit | None = None
    reason: str | None = None
    """Why it was not found: "unknown", "ambiguous", "blank", or "error"."""
    query: str | None = None
    error: str | None = None
    """Why a frame of a recording could not be used."""
    objects: tuple[Box, ...] | None = None
    """Those of the map within 5 m, nearest first, in the sensor's frame: it takes `world_from_sensor`."""

    @property
    def world_from_sensor(self) -> np.ndarray | None:
        """(4, 4) in metres, if the map has orientations."""
        return self.pose.matrix if self.pose else None

    def to_json(self) -> str:
        relative = None if self.place_from_sensor is None else asdict(as_pose(self.place_from_sensor))
        answer = {
            "query": self.query,
            "found": self.found,
            "place": self.place,
            "confidence": round(self.confidence, 4),
            **(asdict(self.pose) if self.pose else {"position": None, "rotation": None}),
            "candidates": [{"place": one.place, "score": round(one.score, 4)} for one in self.candidates],
            "reason": self.reason,
            "place_from_sensor": relative,
            "fit": self.fit and asdict(self.fit),
            "objects": self.objects and [asdict(box) for box in self.objects],
        }
        return json.dumps(answer | ({"error": self.error} if self.error else {}))


def write_answers(path: StrPath, fixes: Iterable[Fix]) -> None:
    with atomic_write(path) as temporary, temporary.open("w", encoding="utf-8") as file:
        file.writelines(fix.to_json() + "\n" for fix in fixes)


def read_answers(path: StrPath) -> list[Fix]:
    with reading(path, "answers") as file:
        lines = file.read_text(encoding="utf-8-sig").splitlines()
        return [_parse(json.loads(line)) for line in lines if line.strip()]


def _parse(answer: dict[str, Any]) -> Fix:
    def pose(entry: dict[str, Any] | None) -> Pose | None:
        return (
            as_pose([*entry["position"], *(entry["rotation"] or ())]) if entry and entry["position"] else None
        )

    relative = pose(answer.get("place_from_sensor"))
    return Fix(
        found=bool(answer["found"]),
        confidence=float(answer["confidence"]),
        candidates=tuple(Candidate(str(one["place"]), float(one["score"])) for one in answer["candidates"]),
        place=answer["place"],
        pose=pose(answer),
        place_from_sensor=relative.matrix if relative else None,
        fit=Fit(**answer["fit"]) if answer.get("fit") else None,
        reason=answer.get("reason"),
        query=str(answer["query"]),
        error=answer.get("error"),
        objects=None if answer.get("objects") is None else tuple(map(parse_box, answer["objects"])),
    )
