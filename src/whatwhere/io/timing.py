"""Sensors that run at their own rates: pairing their frames by time, and finding poses between samples."""

from __future__ import annotations

import logging
from collections.abc import Mapping

import numpy as np
from scipy.spatial.transform import Rotation

from whatwhere.errors import InputError
from whatwhere.geometry.poses import Pose, as_pose, rigid

_SAME_TIME = (0.02, 0.1)
"""In seconds: frames this far apart are always, and never, one moment."""
_SHORT_GAP = 0.25
_log = logging.getLogger(__name__)


def pair_by_time(source: object, seconds: Mapping[str, np.ndarray]) -> list[dict[str, int]]:
    """For each frame of the first sensor, its index and those of its partners, by sensor.

    Each sensor's times are ascending. Partners are each other's nearest, and less than a period apart.
    """
    (lead, mine), *others = seconds.items()
    frames = [{lead: index} for index in range(len(mine))]
    for sensor, theirs in others:
        limit = np.clip(0.6 * min(_period(mine), _period(theirs)), *_SAME_TIME)
        partners = _nearest(theirs, mine)
        mutual = _nearest(mine, theirs)[partners] == np.arange(len(mine))
        paired = np.flatnonzero(mutual & (np.abs(theirs[partners] - mine) <= limit))
        if not len(paired):
            gap = np.abs(theirs[partners] - mine).min()
            raise InputError(
                f"{source}: its {lead} and {sensor} are always {gap:.3g} s apart or more; "
                "put them on one clock, or use only one of them"
            )
        for index in paired:
            frames[index][sensor] = int(partners[index])
        if len(paired) < max(len(mine), len(theirs)):
            _log.warning(
                f"{source}: within {limit:.2g} s, {len(mine) - len(paired)} of {len(mine)} {lead} have no "
                f"partner and stand alone; {len(theirs) - len(paired)} of {len(theirs)} {sensor} have none "
                "and are left out"
            )
    return frames


class Trajectory:
    """Poses at (N,) times in seconds, given as (N, 7) rows of x, y, z, qx, qy, qz, qw.

    With `lasting`, a pose that never changes holds at all times, as a sensor's mounting does.
    """

    def __init__(self, seconds: np.ndarray, rows: np.ndarray, lasting: bool = False) -> None:
        # Trackers write zeros or NaN while they are lost.
        with np.errstate(all="ignore"):
            known = np.isfinite(seconds) & (np.abs(rows[:, :3]) < 1e12).all(axis=1)
            known &= np.abs(np.linalg.norm(rows[:, 3:], axis=1) - 1) < 0.02
        self._seconds, first = np.unique(seconds[known], return_index=True)
        self._rows = rows[known][first]
        self._constant = lasting and bool((self._rows == self._rows[:1]).all())
        self._longest_gap = max(_SHORT_GAP, 2.5 * _period(self._seconds))

    def at(self, time: float) -> np.ndarray | None:
        """(4, 4), interpolated. None beyond the ends and in a gap."""
        seconds, rows = self._seconds, self._rows
        if not len(rows):
            return None
        after = int(np.searchsorted(seconds, time))
        between = 0 < after < len(rows) and seconds[after] - seconds[after - 1] <= self._longest_gap
        if self._constant or not between:
            closest = min(
                max(after - 1, 0), min(after, len(rows) - 1), key=lambda row: abs(seconds[row] - time)
            )
            near = self._constant or abs(seconds[closest] - time) <= _SAME_TIME[0]
            return as_pose(rows[closest]).matrix if near else None
        (start, end), (first, second) = seconds[after - 1 : after + 1], rows[after - 1 : after + 1]
        share, turned = (time - start) / (end - start), Rotation.from_quat(first[3:])
        turn = Rotation.from_rotvec(share * (turned.inv() * Rotation.from_quat(second[3:])).as_rotvec())
        return rigid((turned * turn).as_matrix(), first[:3] + share * (second[:3] - first[:3]))

    def pose(self, time: float) -> Pose | None:
        matrix = self.at(time)
        return None if matrix is None else as_pose(matrix)


def _period(seconds: np.ndarray) -> float:
    return float(np.median(np.diff(seconds))) if len(seconds) > 1 else np.inf


def _nearest(ascending: np.ndarray, times: np.ndarray) -> np.ndarray:
    return np.searchsorted((ascending[1:] + ascending[:-1]) / 2, times)
