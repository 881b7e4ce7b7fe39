"""A PyTorch module with all that an exporter must be told about it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from torch import Tensor, nn

Sizes = Mapping[str, int]
Shape = Sequence[int | str]  # a string names a dynamic axis
Tensors = Mapping[str, Tensor]


@dataclass(frozen=True)
class Input:
    shape: Shape
    fill: Callable[[Sequence[int]], Tensor] = torch.randn


@dataclass(frozen=True)
class Network:
    module: nn.Module
    call: Callable[[nn.Module, Tensors], Sequence[Tensor]]
    inputs: Mapping[str, Input]
    outputs: Sequence[str]
    # The first is the exporter's example, so none of its sizes may be 0 or 1, which it would take for fixed.
    cases: Sequence[Sizes]

    def sample(self, sizes: Sizes) -> Tensors:
        return {
            name: each.fill([sizes[size] if isinstance(size, str) else size for size in each.shape])
            for name, each in self.inputs.items()
        }


def integers(shape: Shape, limit: int) -> Input:
    return Input(shape, lambda sizes: torch.randint(limit, sizes))


def padding_mask(shape: Shape) -> Input:
    """Each row is two tokens shorter than the one before."""
    return Input(
        shape, lambda sizes: (torch.arange(sizes[1]) < sizes[1] - 2 * torch.arange(sizes[0])[:, None]).long()
    )


def image_network(module: nn.Module, *sides: tuple[int, int], output: str | None = None) -> Network:
    """With one pair of sides, only the batch is dynamic."""

    def call(module: nn.Module, inputs: Tensors) -> Sequence[Tensor]:
        result = module(inputs["pixel_values"])
        return [result[output] if output else result]

    shape: Shape = ["batch", 3, *(("height", "width") if len(sides) > 1 else sides[0])]
    cases = [
        {"batch": batch, "height": height, "width": width}
        for batch, (height, width) in ((2, sides[0]), (1, sides[-1]))
    ]
    return Network(module, call, {"pixel_values": Input(shape)}, [output or "logits"], cases)


def transformer(
    module: nn.Module, inputs: Mapping[str, Input], outputs: Sequence[str], cases: Sequence[Sizes]
) -> Network:
    """Inputs and outputs have the names that transformers gives them."""

    def call(module: nn.Module, inputs: Tensors) -> Sequence[Tensor]:
        result = module(**inputs)
        return [result[name] for name in outputs]

    module.config.use_cache = False
    return Network(module, call, inputs, outputs, cases)


def text_inputs(vocabulary: int) -> dict[str, Input]:
    shape = ["batch", "tokens"]
    return {"input_ids": integers(shape, vocabulary), "attention_mask": padding_mask(shape)}


def text_encoder(module: nn.Module, output: str = "last_hidden_state", **more: Input) -> Network:
    inputs = {**text_inputs(module.config.vocab_size), **more}
    return transformer(module, inputs, [output], [{"batch": 2, "tokens": 11}, {"batch": 1, "tokens": 37}])


def decoder(module: nn.Module) -> Network:
    """One step of text generation, whose cache has the names that Hugging Face's exports use."""
    config: Any = module.config
    layers = range(config.num_hidden_layers)
    parts = [f"{layer}.{part}" for layer in layers for part in ("key", "value")]

    def call(module: nn.Module, inputs: Tensors) -> Sequence[Tensor]:
        cache = transformers.DynamicCache()
        for layer in layers:
            cache.update(*(inputs[f"past_key_values.{layer}.{part}"] for part in ("key", "value")), layer)
        rest = {name: inputs[name] for name in ("input_ids", "attention_mask", "position_ids")}
        logits = module(**rest, past_key_values=cache, use_cache=True).logits
        return [logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))]

    heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
    past = Input(["batch", heads, "past", config.hidden_size // config.num_attention_heads])
    inputs = {
        "input_ids": integers(["batch", "tokens"], config.vocab_size),
        "attention_mask": padding_mask(["batch", "total"]),
        "position_ids": integers(["batch", "tokens"], config.max_position_embeddings),
        **{f"past_key_values.{part}": past for part in parts},
    }
    cases = [
        {"batch": batch, "tokens": tokens, "past": earlier, "total": earlier + tokens}
        for batch, tokens, earlier in ((2, 5, 7), (1, 19, 0), (1, 1, 19))
    ]
    return Network(module, call, inputs, ["logits", *(f"present.{part}" for part in parts)], cases)
