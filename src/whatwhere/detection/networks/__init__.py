"""The detection networks as plain torch modules."""

from whatwhere.detection.networks.backbone import GlobalContextAggregation
from whatwhere.detection.networks.interaction import DynamicPointsInteraction
from whatwhere.detection.networks.network import DetectionNetwork
from whatwhere.detection.networks.stages import FourierPositionEncoding, ResidualPointsLearning

__all__ = [
    "DetectionNetwork",
    "DynamicPointsInteraction",
    "FourierPositionEncoding",
    "GlobalContextAggregation",
    "ResidualPointsLearning",
]
