"""The local ONNX models: fetching, building and running them."""
