"""Cloud and box files. A file that cannot be used raises `InputError`, and no file's code is ever run."""

from whatwhere.io.box_files import (
    holds_predictions,
    read_boxes,
    read_labels,
    require_replaceable,
    write_boxes,
)
from whatwhere.io.cloud import Cloud
from whatwhere.io.cloud_files import CLOUD_SUFFIXES, as_cloud, read_cloud, write_cloud
from whatwhere.io.files import atomic_write

__all__ = [
    "CLOUD_SUFFIXES",
    "Cloud",
    "as_cloud",
    "atomic_write",
    "holds_predictions",
    "read_boxes",
    "read_cloud",
    "read_labels",
    "require_replaceable",
    "write_boxes",
    "write_cloud",
]
