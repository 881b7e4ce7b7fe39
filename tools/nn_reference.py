"""Writes what PyTorch's layers compute, as the yardstick for tests/modules/nn_layers_test.cpp.

Each case fills a layer and its inputs by a formula, in f64, and takes the gradient of a weighted sum of the
outputs. A tensor is stored as its shape and one weighted sum of its elements. Needs torch.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

FIXTURE = Path(__file__).resolve().parents[1] / "tests/modules/nn_expected.txt"
BATCH = 3
INPUT_PHASE, OUTPUT_PHASE, SUM_PHASE = 100, 200, 300

Call = Callable[[nn.Module, list[Tensor]], Sequence[Tensor]]


def wave(shape: Sequence[int], phase: int) -> Tensor:
    i = torch.arange(torch.Size(shape).numel(), dtype=torch.float64)
    return (0.5 * torch.sin(phase + 0.7 * i + 0.013 * i * i)).reshape(shape)


def counting(*shape: int) -> Tensor:
    return torch.arange(torch.Size(shape).numel()).reshape(shape)


def hidden(*shape: int) -> Tensor:
    """A mask that leaves each row some keys."""
    return counting(*shape) % 3 == 2


def later(length: int) -> Tensor:
    return torch.ones(length, length, dtype=torch.bool).triu(1)


def plain(layer: nn.Module, x: list[Tensor]) -> Sequence[Tensor]:
    return [layer(*x)]


def twice(layer: nn.Module, x: list[Tensor]) -> Sequence[Tensor]:
    return [layer(x[0]), layer(x[1])]


def paired(layer: nn.Module, x: list[Tensor]) -> Sequence[Tensor]:
    return list(layer(*x))


def lstm(layer: nn.Module, x: list[Tensor]) -> Sequence[Tensor]:
    output, state = layer(x[0], tuple(x[1:]) or None)
    return [output, *state]


@dataclass
class Case:
    name: str
    layer: nn.Module
    shapes: list[list[int]]
    call: Call = plain


def simple_cases() -> Iterator[Case]:
    yield Case("linear", nn.Linear(4, 5), [[BATCH, 2, 4]])
    yield Case("embedding", nn.Embedding(5, 4, padding_idx=-2), [], lambda m, _: [m(counting(2, 4) % 5)])
    activations = nn.Sequential(nn.SiLU(), nn.GELU(), nn.Tanh(), nn.GELU("tanh"), nn.ReLU(), nn.Sigmoid())
    yield Case("activations", activations, [[BATCH, 7]])
    yield Case("softmax", nn.Softmax(1), [[BATCH, 4, 2]])
    yield Case("layer_norm", nn.LayerNorm([2, 4]), [[BATCH, 2, 4]])
    yield Case("rms_norm", nn.RMSNorm(4), [[BATCH, 4]])
    yield Case("batch_norm", nn.BatchNorm2d(2), [[BATCH, 2, 2, 3]])
    yield Case("batch_norm_eval", nn.BatchNorm1d(2).eval(), [[BATCH, 2, 4]])
    average = nn.BatchNorm1d(4, momentum=None, affine=False)
    yield Case("batch_norm_average", average, [[BATCH, 4], [5, 4]], twice)


def spatial_cases() -> Iterator[Case]:
    yield Case("conv1d", nn.Conv1d(2, 3, 3, dilation=2, bias=False), [[2, 7]])
    yield Case("conv2d", nn.Conv2d(4, 2, (3, 2), stride=2, padding=(1, 0), groups=2), [[BATCH, 4, 5, 4]])
    yield Case("conv3d", nn.Conv3d(1, 2, 2), [[BATCH, 1, 3, 2, 3]])
    yield Case("max_pool", nn.MaxPool2d(3, stride=2, padding=1), [[BATCH, 2, 5, 4]])
    yield Case("avg_pool", nn.AvgPool1d(2, ceil_mode=True), [[2, 5]])
    yield Case("adaptive_pool", nn.Sequential(nn.AdaptiveAvgPool2d(2), nn.Flatten()), [[BATCH, 2, 4, 3]])


def attention_cases() -> Iterator[Case]:
    def attend(
        layer: nn.Module, x: list[Tensor], mask: Tensor | None, padding: Tensor | None = None
    ) -> Sequence[Tensor]:
        return [layer(*x, attn_mask=mask, key_padding_mask=padding, need_weights=False)[0]]

    yield Case(
        "self_attention",
        nn.MultiheadAttention(6, 2, batch_first=True),
        [[2, 4, 6]],
        lambda m, x: attend(m, x * 3, hidden(4, 4, 4), counting(2, 4) == 7),
    )
    yield Case(
        "cross_attention",
        nn.MultiheadAttention(4, 2, bias=False, kdim=3, vdim=5, batch_first=True),
        [[2, 4], [3, 3], [3, 5], [2, 3]],
        lambda m, x: attend(m, x[:3], x[3]),
    )
    yield Case(
        "encoder",
        nn.TransformerEncoderLayer(4, 2, 6, dropout=0, activation="gelu", norm_first=True, batch_first=True),
        [[BATCH, 5, 4]],
        lambda m, x: [m(x[0], later(5))],
    )
    yield Case(
        "decoder",
        nn.TransformerDecoderLayer(4, 2, 6, batch_first=True).eval(),
        [[BATCH, 2, 4], [BATCH, 5, 4]],
        lambda m, x: [m(*x, tgt_mask=later(2), memory_mask=hidden(2, 5))],
    )


def recurrent_cases() -> Iterator[Case]:
    yield Case("rnn", nn.RNN(4, 2), [[2, BATCH, 4]], paired)
    yield Case("rnn_relu", nn.RNN(4, 3, nonlinearity="relu", bias=False), [[2, 4], [1, 3]], paired)
    yield Case("gru", nn.GRU(4, 2, batch_first=True), [[BATCH, 2, 4], [1, BATCH, 2]], paired)
    states = [[4, BATCH, 2]] * 2
    yield Case("lstm", nn.LSTM(5, 2, num_layers=2, bidirectional=True), [[2, BATCH, 5], *states], lstm)


def results(case: Case) -> Iterator[tuple[str, Tensor]]:
    """Each output, each input's gradient, and each parameter's gradient or buffer's last value."""
    state = case.layer.double().state_dict(keep_vars=True)
    for phase, (name, tensor) in enumerate(state.items()):
        if tensor.is_floating_point():
            tensor.detach().copy_(wave(tensor.shape, phase) + (1 if name == "running_var" else 0))
    inputs = [wave(shape, INPUT_PHASE + i).requires_grad_() for i, shape in enumerate(case.shapes)]
    outputs = case.call(case.layer, inputs)
    torch.autograd.backward(outputs, [wave(y.shape, OUTPUT_PHASE + i) for i, y in enumerate(outputs)])
    yield from ((f"output{i}", y) for i, y in enumerate(outputs))
    for name, tensor in [*((f"input{i}", x) for i, x in enumerate(inputs)), *state.items()]:
        yield name, tensor if tensor.grad is None else tensor.grad


def main() -> None:
    lines = [f"# Written by tools/nn_reference.py with PyTorch {torch.__version__}: CASE TENSOR SHAPE SUM"]
    for cases in (simple_cases(), spatial_cases(), attention_cases(), recurrent_cases()):
        for case in cases:
            for name, tensor in results(case):
                total = (tensor.detach() * wave(tensor.shape, SUM_PHASE)).sum().item()
                lines.append(f"{case.name} {name} [{','.join(map(str, tensor.shape))}] {total:.12g}")
    FIXTURE.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
