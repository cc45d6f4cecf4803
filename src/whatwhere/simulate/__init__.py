"""Simulated scans with labels, for training, tests and the demo."""

from whatwhere.simulate.library import load_library
from whatwhere.simulate.rooms import ROOM_CLASSES, Room, simulate_room, simulate_rooms

__all__ = ["ROOM_CLASSES", "Room", "load_library", "simulate_room", "simulate_rooms"]
