"""Telling a map from other files."""

from pathlib import Path

APPLICATION = int.from_bytes(b"wwMP")
"""SQLite's `application_id` of a map."""
_SIGNATURE = b"SQLite format 3\0"


def is_map(path: Path) -> bool:
    """By its first bytes, since a map may have any suffix."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(72)
    return head.startswith(_SIGNATURE) and int.from_bytes(head[68:]) == APPLICATION
