"""Drives through a simulated town, with a camera and a LiDAR."""

from whatwhere.simulate.streets.drives import simulate_drives, simulate_streets

__all__ = ["simulate_drives", "simulate_streets"]
