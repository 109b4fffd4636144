"""The local ONNX models: fetching, building and running them."""

import os

# Both libraries report their use to their makers unless told not to, before they are imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
