"""Drives with poses in one frame: our own recordings, the PointNetVLAD benchmark, or raw RobotCar."""

from __future__ import annotations

from pathlib import Path

from whatwhere.errors import InputError
from whatwhere.io.files import StrPath
from whatwhere.io.recordings import open_recordings
from whatwhere.places.datasets import oxford, pointnetvlad, robotcar
from whatwhere.places.datasets.drives import Drives, keep

__all__ = ["Drives", "is_oxford", "open_drives"]


def open_drives(data: StrPath, training: bool = False, images: StrPath | None = None) -> Drives:
    """Tell the layout, and list the frames that have a pose.

    On Oxford's layouts, `training` chooses the frames outside the test squares instead of the protocol's,
    and `images` is a RobotCar download that holds the runs' images if they are not beside the clouds.
    """
    root, pictures = _root(data), None if images is None else Path(images)
    if runs := pointnetvlad.find_runs(root):
        submaps = [pointnetvlad.open_run(run, training, pictures) for run in oxford.choose(runs, training)]
        return oxford.split(Drives("PointNetVLAD benchmark", tuple(submaps), prepared=True), training, root)
    if runs := robotcar.find_runs(root):
        submaps = [robotcar.open_run(run, training, pictures) for run in oxford.choose(runs, training)]
        return oxford.split(Drives("RobotCar", tuple(submaps)), training, root)
    if images is not None:
        raise InputError(f"{data}: is not one of Oxford's layouts, which --images is for. Leave it out.")
    recordings = tuple(keep(drive, [bool(shot.pose) for shot in drive]) for drive in open_recordings(data))
    for drive in recordings:
        if not drive.shots:
            raise InputError(f"{drive.source}: has no poses. Add a poses.csv with name,x,y,z.")
    return Drives("Recordings", recordings)


def is_oxford(data: StrPath) -> bool:
    return bool(pointnetvlad.find_runs(_root(data)) or robotcar.find_runs(_root(data)))


def _root(data: StrPath) -> Path:
    """The benchmark's download has Oxford beside other sites."""
    return Path(data, "oxford") if pointnetvlad.find_runs(Path(data, "oxford")) else Path(data)
