"""Training of the X-ray ensemble in torch, and export of its ONNX graphs."""
