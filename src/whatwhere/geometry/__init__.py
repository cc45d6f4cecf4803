"""Fast operators on NumPy point clouds and boxes. Nothing here needs torch."""

from whatwhere.geometry import compiling  # noqa: F401
from whatwhere.geometry.balls import ball_query
from whatwhere.geometry.boxes import Box, Boxes
from whatwhere.geometry.levelling import Levelling, level_room, parse_units, parse_up
from whatwhere.geometry.neighbours import nearest
from whatwhere.geometry.rooms import dominant_heading, floor_height
from whatwhere.geometry.sampling import farthest_points
from whatwhere.geometry.upright import box_hulls, box_iou, non_maximum_suppression, points_in_boxes
from whatwhere.geometry.voxels import voxel_downsample, voxel_indices

__all__ = [
    "Box",
    "Boxes",
    "Levelling",
    "ball_query",
    "box_hulls",
    "box_iou",
    "dominant_heading",
    "farthest_points",
    "floor_height",
    "level_room",
    "nearest",
    "non_maximum_suppression",
    "parse_units",
    "parse_up",
    "points_in_boxes",
    "voxel_downsample",
    "voxel_indices",
]
