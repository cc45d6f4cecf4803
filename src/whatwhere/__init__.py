"""What is here, and where am I: 3D object detection and place recognition."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from whatwhere import geometry as geometry
    from whatwhere import io as io
    from whatwhere.api.demo import demo as demo
    from whatwhere.api.objects import map_with_objects as map_with_objects
    from whatwhere.api.objects import update_objects as update_objects
    from whatwhere.detection.detector import Detector as Detector
    from whatwhere.detection.detector import detect as detect
    from whatwhere.detection.evaluation import evaluate_detector as evaluate_detector
    from whatwhere.detection.teaching import train_detector as train_detector
    from whatwhere.errors import InputError as InputError
    from whatwhere.geometry import Box as Box
    from whatwhere.geometry import Boxes as Boxes
    from whatwhere.io import read_cloud as read_cloud
    from whatwhere.io.recordings import open_recording as open_recording
    from whatwhere.places.evaluation import evaluate_places as evaluate_places
    from whatwhere.places.night.teaching import train_night as train_night
    from whatwhere.places.picnet.inspection import view_attention as view_attention
    from whatwhere.places.picnet.teaching import train_places as train_places
    from whatwhere.places.placemap import PlaceMap as PlaceMap
    from whatwhere.places.protocol import evaluate_retrieval as evaluate_retrieval
    from whatwhere.places.sequence import Track as Track
    from whatwhere.simulate import simulate_rooms as simulate_rooms
    from whatwhere.simulate.streets import simulate_streets as simulate_streets
    from whatwhere.view import view_scan as view_scan

# Names are imported on first use: torch takes seconds, and many uses do not need it.
_HOMES = {
    "Box": "geometry",
    "Boxes": "geometry",
    "Detector": "detection.detector",
    "InputError": "errors",
    "PlaceMap": "places.placemap",
    "Track": "places.sequence",
    "demo": "api.demo",
    "detect": "detection.detector",
    "evaluate_detector": "detection.evaluation",
    "evaluate_places": "places.evaluation",
    "evaluate_retrieval": "places.protocol",
    "map_with_objects": "api.objects",
    "open_recording": "io.recordings",
    "read_cloud": "io",
    "simulate_rooms": "simulate",
    "simulate_streets": "simulate.streets",
    "train_detector": "detection.teaching",
    "train_night": "places.night.teaching",
    "train_places": "places.picnet.teaching",
    "update_objects": "api.objects",
    "view_attention": "places.picnet.inspection",
    "view_scan": "view",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in ("geometry", "io"):
        return import_module(f"whatwhere.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'whatwhere' has no attribute {name!r}")
    return getattr(import_module(f"whatwhere.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
