"""What is here, and where am I: 3D object detection and place recognition."""
