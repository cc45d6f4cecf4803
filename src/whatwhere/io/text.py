"""Clouds saved as text: XYZ, TXT, CSV and PTS."""

from pathlib import Path

import numpy as np

from whatwhere.io.cloud import Cloud, cloud_from_rows


def read_text_cloud(path: Path) -> Cloud:
    return cloud_from_rows(np.loadtxt(path, ndmin=2, delimiter="," if path.suffix == ".csv" else None))
