"""Writing a simulated recording as a folder."""

from __future__ import annotations

from pathlib import Path

from PIL import Image

from whatwhere.io import atomic_write, write_cloud
from whatwhere.io.frames import Recording
from whatwhere.io.poses import write_poses
from whatwhere.progress import tracked


def write_recording(folder: Path, recording: Recording) -> Path:
    """Write its images, clouds and poses, and return the folder."""
    for shot in tracked(recording.shots, f"Simulating {recording.name}"):
        frame = shot.read()
        if frame.image is not None:
            with atomic_write(folder / "images" / f"{shot.name}.jpg") as temporary:
                Image.fromarray(frame.image).save(temporary, quality=90)
        if frame.cloud is not None:
            write_cloud(folder / "clouds" / f"{shot.name}.ply", frame.cloud)
    write_poses(folder / "poses.csv", {shot.name: shot.pose for shot in recording if shot.pose})
    return folder
