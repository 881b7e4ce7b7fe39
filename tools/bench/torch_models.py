"""The training workloads in PyTorch. train/models.hpp has the same ones, with the same parameter names."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import torch
from measure import Work
from safetensors.torch import save_file
from torch import Tensor, nn

BATCHES = 20  # which the steps go through in turn

MLP_WIDTHS = [784, 512, 512, 10]
MLP_BATCH = 128


@dataclass(frozen=True)
class Model:
    parameters: nn.Module
    logits: Callable[[Tensor], Tensor]

    def loss(self, inputs: Tensor, labels: Tensor) -> Tensor:
        return nn.functional.cross_entropy(self.logits(inputs).flatten(0, -2), labels.flatten())


@dataclass(frozen=True)
class Training(Work):
    model: Callable[[], Model]
    batches: Callable[[], tuple[Tensor, Tensor]]  # inputs and labels, each stacked along a first axis

    def write_files(self, folder: Path) -> list[str | Path]:
        """Seeded weights and batches, and the options that make a contender read them."""
        weights, batches = (folder / f"{self.name}-{part}.safetensors" for part in ("weights", "batches"))
        torch.manual_seed(0)
        save_file(self.model().parameters.state_dict(), weights)
        inputs, labels = self.batches()
        save_file({"inputs": inputs.contiguous(), "labels": labels.contiguous()}, batches)
        return ["--weights", weights, "--batches", batches]


def mlp() -> Model:
    layers = [layer for sizes in pairwise(MLP_WIDTHS) for layer in (nn.Linear(*sizes), nn.ReLU())]
    network = nn.Sequential(*layers[:-1])
    return Model(network, network)


def mlp_batches() -> tuple[Tensor, Tensor]:
    """Noise round a centre for each class."""
    labels = torch.randint(MLP_WIDTHS[-1], (BATCHES, MLP_BATCH))
    centres = 0.1 * torch.randn(MLP_WIDTHS[-1], MLP_WIDTHS[0])
    return centres[labels] + torch.randn(BATCHES, MLP_BATCH, MLP_WIDTHS[0]), labels


def mlp_flops() -> int:
    products = [MLP_BATCH * inputs * outputs for inputs, outputs in pairwise(MLP_WIDTHS)]
    # Forward, and a gradient for each operand but the batch.
    return 2 * (3 * sum(products) - products[0])


@dataclass(frozen=True)
class Transformer:
    vocabulary: int = 1000
    length: int = 128
    width: int = 256
    heads: int = 4
    feed_forward: int = 1024
    layers: int = 4
    batch: int = 8

    def layer(self) -> nn.Module:
        return nn.TransformerEncoderLayer(
            self.width,
            self.heads,
            self.feed_forward,
            dropout=0,
            activation="gelu",
            batch_first=True,
            norm_first=True,
        )

    def model(self) -> Model:
        parts = nn.ModuleDict(
            {
                "tokens": nn.Embedding(self.vocabulary, self.width),
                "positions": nn.Embedding(self.length, self.width),
                "layers": nn.ModuleList(self.layer() for _ in range(self.layers)),
                "norm": nn.LayerNorm(self.width),
                "head": nn.Linear(self.width, self.vocabulary),
            }
        )
        # The layer insists on the mask, but with is_causal it leaves it unread and runs the fused kernel.
        mask = nn.Transformer.generate_square_subsequent_mask(self.length)

        def logits(tokens: Tensor) -> Tensor:
            x = parts.tokens(tokens) + parts.positions.weight
            for layer in parts.layers:
                x = layer(x, mask, is_causal=True)
            return parts.head(parts.norm(x))

        return Model(parts, logits)

    def batches(self) -> tuple[Tensor, Tensor]:
        """Each token is 1 or 2 more than the one before, so there is something to learn."""
        starts = torch.randint(self.vocabulary, (BATCHES, self.batch, 1))
        strides = torch.randint(1, 3, (BATCHES, self.batch, self.length + 1))
        text = (starts + strides.cumsum(-1)) % self.vocabulary
        return text[..., :-1], text[..., 1:]

    def flops(self) -> int:
        # A causal query sees half of the keys, in each of attention's two products.
        layer = self.width * (4 * self.width + 2 * self.feed_forward + self.length)
        return 2 * 3 * self.batch * self.length * (self.layers * layer + self.width * self.vocabulary)


TRANSFORMER = Transformer()

TRAININGS = {
    training.name: training
    for training in [
        Training("mlp", "MLP", mlp, mlp_batches, flops=mlp_flops()),
        Training(
            "transformer", "Transformer", TRANSFORMER.model, TRANSFORMER.batches, flops=TRANSFORMER.flops()
        ),
    ]
}
