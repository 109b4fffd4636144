"""Builds an int8 ONNX graph from a BERT checkpoint's safetensors, without torch.

DistilBERT and RoBERTa differ little from BERT, and are converted to its names first.

The graph takes one unpadded sequence. Activations are quantised over the whole input, so a batch
would make a text's vector depend on its neighbours, and on one core it would be no faster.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from afterword.core.errors import CannotStart
from afterword.inference.catalogue import Head

Weights = Mapping[str, NDArray[Any]]
Config = Mapping[str, Any]

_ROBERTAS = ("roberta", "xlm-roberta", "camembert")
_FAMILIES = ("bert", "distilbert", *_ROBERTAS)
_BERT_NAMES = {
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
    converted = {
        _renamed(name): weight.astype(np.float32, copy=False) for name, weight in weights.items()
    }
    converted[_POSITIONS] = converted[_POSITIONS][first_position(config) :]
    # Only BERT tells the two texts of a pair apart.
    types = converted.get(_TYPES, np.zeros_like(converted[_POSITIONS][:1]))
    converted[_TYPES] = np.repeat(types, 2, axis=0) if len(types) == 1 else types
    if config.get("model_type") != "distilbert":
        return converted, {"layer_norm_eps": 1e-12, "pooler": "Tanh", **config}
    return converted, {
        "num_hidden_layers": config["n_layers"],
        "num_attention_heads": config["n_heads"],
        "layer_norm_eps": 1e-12,
        "pooler": "Relu",
    }


def _renamed(name: str) -> str:
    family, _, rest = name.partition(".")
    name = rest if family in _FAMILIES else name
    for original, replacement in _BERT_NAMES.items():
        name = name.replace(original, replacement)
    return name


_RUNTIME = "com.microsoft"
# Without VNNI, x86 adds two products of a byte and a weight in 16 bits. Larger weights overflow.
_LARGEST_WEIGHT = 64


def build_graph(weights: Weights, config: Config, head: Head) -> ModelProto:
    """Builds a graph from `ids`, `types` and `positions` to the output that `head` names."""
    graph = _Builder(*as_bert(weights, config))
    hidden = graph.embeddings()
    for layer in range(graph.config["num_hidden_layers"]):
        hidden = graph.layer(hidden, f"encoder.layer.{layer}")
    if head == "mean":
        output = graph.node("ReduceMean", hidden, axes=[1], keepdims=0)
    elif head == "states":
        output = hidden
    elif head == "tokens":
        output = graph.token_classifier(hidden)
    else:
        output = graph.classifier(hidden)
    inputs = [
        helper.make_tensor_value_info(name, TensorProto.INT64, [1, "tokens"])
        for name in ("ids", "types", "positions")
    ]
    outputs = [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)]
    return helper.make_model(
        helper.make_graph(graph.nodes, "bert", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME, 1)],
        ir_version=8,
    )


class _Builder:
    def __init__(self, weights: Weights, config: Config) -> None:
        self.weights = weights
        self.config = config
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def node(self, operator: str, *inputs: str, domain: str = "", **attributes: Any) -> str:
        output = f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], domain=domain, **attributes))
        return output

    def constant(self, value: NDArray[Any]) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(value, name))
        return name

    def weight(self, name: str) -> str:
        return self.constant(self.weights[name])

    def embeddings(self) -> str:
        # The word table is most of the file; half precision halves it at no measurable cost.
        table = self.weights["embeddings.word_embeddings.weight"].astype(np.float16)
        words = self.node("Gather", self.constant(table), "ids")
        places = self.node(
            "Add",
            self.node("Gather", self.weight(_POSITIONS), "positions"),
            self.node("Gather", self.weight(_TYPES), "types"),
        )
        words = self.node("Cast", words, to=TensorProto.FLOAT)
        return self.add_and_norm(words, places, "embeddings")

    def layer(self, hidden: str, name: str) -> str:
        projected = [
            self.dense(hidden, f"{name}.attention.self.{part}")
            for part in ("query", "key", "value")
        ]
        heads = self.config["num_attention_heads"]
        attended = self.node("MultiHeadAttention", *projected, domain=_RUNTIME, num_heads=heads)
        attended = self.dense(attended, f"{name}.attention.output.dense")
        hidden = self.add_and_norm(attended, hidden, f"{name}.attention.output")
        wide = self.node("Gelu", self.dense(hidden, f"{name}.intermediate.dense"), domain=_RUNTIME)
        return self.add_and_norm(self.dense(wide, f"{name}.output.dense"), hidden, f"{name}.output")

    def classifier(self, hidden: str) -> str:
        first = self.node("Gather", hidden, self.constant(np.array(0, np.int64)), axis=1)
        pooled = self.node(self.config["pooler"], self.exact_dense(first, "pooler.dense"))
        return self.exact_dense(pooled, "classifier")

    def token_classifier(self, hidden: str) -> str:
        product = self.node("MatMul", hidden, self.constant(self.weights["classifier.weight"].T))
        return self.node("Add", product, self.weight("classifier.bias"))

    def dense(self, value: str, name: str) -> str:
        """Adds a linear layer with int8 weights, scaled per output channel."""
        matrix = self.weights[f"{name}.weight"].T
        scale = (np.maximum(np.abs(matrix).max(axis=0), 1e-12) / _LARGEST_WEIGHT).astype(np.float32)
        return self.node(
            "DynamicQuantizeMatMul",
            value,
            self.constant(np.round(matrix / scale).astype(np.int8)),
            self.constant(scale),
            self.constant(np.zeros(len(scale), np.int8)),
            self.weight(f"{name}.bias"),
            domain=_RUNTIME,
        )

    def exact_dense(self, value: str, name: str) -> str:
        return self.node(
            "Gemm", value, self.weight(f"{name}.weight"), self.weight(f"{name}.bias"), transB=1
        )

    def add_and_norm(self, value: str, residual: str, name: str) -> str:
        return self.node(
            "LayerNormalization",
            self.node("Add", value, residual),
            self.weight(f"{name}.LayerNorm.weight"),
            self.weight(f"{name}.LayerNorm.bias"),
            epsilon=self.config["layer_norm_eps"],
        )
