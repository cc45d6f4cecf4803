"""A scene as one HTML file, with its data and its script inside it."""

import base64
import json
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from string import Template

import numpy as np

from whatwhere.io.images import to_jpeg
from whatwhere.view.scene import ELEVATION, Card, Outline, Scene

_SCRIPTS = ("points.js", "page.js")


def write_page(
    path: Path, scene: Scene, cards: Sequence[Card] = (), note: str = "", min_score: float = 0
) -> None:
    """`min_score` is where the page's threshold starts."""
    surface = scene.surface
    data = {
        "title": scene.title,
        "pointCount": scene.point_count,
        "discs": _encode(np.column_stack([surface.points, surface.radii]), "<f4"),
        "normals": _encode(np.column_stack([surface.normals, surface.outer]) * 127, "i1"),
        "colors": _encode(scene.colors, "u1"),
        "owners": _encode(scene.owners, "<i4"),
        "tint": scene.tint,
        "outlines": [_describe(outline) for outline in scene.outlines],
        "groups": list(scene.groups.items()),
        "bounds": scene.bounds.tolist(),
        "cut": scene.cut,
        "azimuth": scene.azimuth,
        "elevation": ELEVATION,
        "cards": [
            (card.text, base64.b64encode(to_jpeg(card.picture)).decode(), card.score, card.link)
            for card in cards
        ],
        "note": note,
        "minScore": min_score,
    }
    templates = files("whatwhere.view") / "templates"
    page = Template((templates / "page.html").read_text(encoding="utf-8")).substitute(
        script="\n".join((templates / name).read_text(encoding="utf-8") for name in _SCRIPTS),
        # Without "<", no name can end the element that holds the data.
        data=json.dumps(data, default=float).replace("<", "\\u003c"),
    )
    path.write_text(page, encoding="utf-8")


def _describe(outline: Outline) -> dict[str, object]:
    return {name: one.tolist() if isinstance(one, np.ndarray) else one for name, one in vars(outline).items()}


def _encode(values: np.ndarray, dtype: str) -> str:
    return base64.b64encode(values.astype(dtype).tobytes()).decode()
