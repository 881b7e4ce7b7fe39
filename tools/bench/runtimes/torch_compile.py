"""torch.compile with freezing. It reads no ONNX, so it is given the module that the file came from."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from networks.source import source_of
from numpy.typing import NDArray
from torch import Tensor
from torch._inductor import config as inductor_config

from . import Arrays, Decoder, Session, Step

Function = Callable[[dict[str, Tensor]], Sequence[Tensor]]


def prepare(model: Path, threads: int) -> Function:
    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    # As an option of torch.compile it would come after tracing, which would have made inputs of the weights.
    inductor_config.freezing = True
    return source_of(model)


def compiled(function: Function, dynamic: bool | None) -> Function:
    result: Function = torch.compile(function, dynamic=dynamic)
    return result


def tensors_of(arrays: Arrays) -> dict[str, Tensor]:
    return {name: torch.from_numpy(array) for name, array in arrays.items()}


def load(model: Path, inputs: Arrays, threads: int) -> Session:
    function = compiled(prepare(model, threads), dynamic=False)
    tensors = tensors_of(inputs)
    started = time.perf_counter()
    function(tensors)
    seconds = time.perf_counter() - started
    return Session(lambda: function(tensors), lambda: [each.numpy() for each in function(tensors)], seconds)


def load_decoder(model: Path, pasts: Arrays, threads: int) -> Decoder:
    """Only the steps after the prompt are compiled, with the cache's length left symbolic."""
    eager = prepare(model, threads)
    function = compiled(eager, dynamic=None)

    def start() -> Step:
        cache = tensors_of(pasts)

        def step(inputs: Arrays) -> NDArray[Any]:
            tensors = tensors_of(inputs)
            is_prompt = tensors["input_ids"].numel() > 1
            if not is_prompt:
                torch._dynamo.maybe_mark_dynamic(tensors["attention_mask"], 1)
                for past in cache.values():
                    torch._dynamo.maybe_mark_dynamic(past, 2)
            logits, *presents = (eager if is_prompt else function)(tensors | cache)
            cache.update(zip(pasts, (each.contiguous() for each in presents), strict=True))
            return np.asarray(logits.numpy())

        return step

    return Decoder(start)
