"""3DLG-Detector, VoteNet and the compact detector: networks, data sets, training and metrics."""
