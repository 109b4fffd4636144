"""The models, local (ONNX) or remote: the embedder, the reranker, NER, entailment and the LLM."""

import os

# ONNX Runtime and the hub client send telemetry unless these are set before they are imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
