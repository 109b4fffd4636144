"""Reads DistilBERT's and RoBERTa's checkpoints as BERT's, from which they differ in little."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from afterword.core.errors import CannotStart

Weights = Mapping[str, NDArray[Any]]
Config = Mapping[str, Any]

_ROBERTAS = ("roberta", "xlm-roberta", "camembert")
_FAMILIES = ("bert", "distilbert", *_ROBERTAS)
_BERTS_NAMES = {
    "transformer.layer": "encoder.layer",
    "attention.q_lin": "attention.self.query",
    "attention.k_lin": "attention.self.key",
    "attention.v_lin": "attention.self.value",
    "attention.out_lin": "attention.output.dense",
    "sa_layer_norm": "attention.output.LayerNorm",
    "ffn.lin1": "intermediate.dense",
    "ffn.lin2": "output.dense",
    "output_layer_norm": "output.LayerNorm",
    "pre_classifier": "pooler.dense",
    "classifier.dense": "pooler.dense",
    "classifier.out_proj": "classifier",
    "LayerNorm.gamma": "LayerNorm.weight",
    "LayerNorm.beta": "LayerNorm.bias",
}
_POSITIONS = "embeddings.position_embeddings.weight"
_TYPES = "embeddings.token_type_embeddings.weight"


def is_bert_shaped(config: Config) -> bool:
    return (
        config.get("model_type", "bert") in _FAMILIES
        and config.get("position_embedding_type", "absolute") == "absolute"
        and config.get("hidden_act", config.get("activation", "gelu")) == "gelu"
    )


def first_position(config: Config) -> int:
    """RoBERTa counts its positions from after its padding token."""
    return int(config.get("pad_token_id", 1)) + 1 if config.get("model_type") in _ROBERTAS else 0


def as_bert(weights: Weights, config: Config) -> tuple[Weights, Config]:
    if not is_bert_shaped(config):
        raise CannotStart("it is not shaped like BERT; give an ONNX export of it")
    own = {
        _renamed(name): weight.astype(np.float32, copy=False) for name, weight in weights.items()
    }
    own[_POSITIONS] = own[_POSITIONS][first_position(config) :]
    # Only BERT tells the two texts of a pair apart.
    types = own.get(_TYPES, np.zeros_like(own[_POSITIONS][:1]))
    own[_TYPES] = np.repeat(types, 2, axis=0) if len(types) == 1 else types
    if config.get("model_type") != "distilbert":
        return own, {"layer_norm_eps": 1e-12, "pooler": "Tanh", **config}
    return own, {
        "num_hidden_layers": config["n_layers"],
        "num_attention_heads": config["n_heads"],
        "layer_norm_eps": 1e-12,
        "pooler": "Relu",
    }


def _renamed(name: str) -> str:
    family, _, rest = name.partition(".")
    name = rest if family in _FAMILIES else name
    for theirs, berts in _BERTS_NAMES.items():
        name = name.replace(theirs, berts)
    return name
