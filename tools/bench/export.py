"""Exports networks to ONNX. Each gets a folder with model.onnx and, for each case, a folder of inputs."""

import argparse
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from exports import Export
from networks.network import Network
from networks.source import build
from torch import Tensor, nn


class Flattened(nn.Module):  # type: ignore[misc]
    """Tensors in and tensors out, which is all that ONNX knows."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.module, self.call, self.names = network.module, network.call, list(network.inputs)

    def forward(self, *inputs: Tensor) -> Sequence[Tensor]:
        return tuple(self.call(self.module, dict(zip(self.names, inputs, strict=True))))


def write_model(network: Network, dynamo: bool, path: Path) -> None:
    axes = {
        name: {axis: size for axis, size in enumerate(each.shape) if isinstance(size, str)}
        for name, each in network.inputs.items()
    }
    torch.onnx.export(
        Flattened(network).eval(),
        tuple(network.sample(network.cases[0]).values()),
        path,
        input_names=list(network.inputs),
        output_names=list(network.outputs),
        dynamo=dynamo,
        verbose=False,
        **({"dynamic_shapes": (tuple(axes.values()),)} if dynamo else {"dynamic_axes": axes}),
    )


def write(export: Export) -> None:
    network = build(export.network)
    export.folder.parent.mkdir(parents=True, exist_ok=True)
    # A folder that has its final name is whole.
    with tempfile.TemporaryDirectory(dir=export.folder.parent) as scratch, torch.no_grad():
        draft = Path(scratch) / "draft"
        for number, sizes in enumerate(network.cases):
            (draft / f"case_{number}").mkdir(parents=True)
            for name, tensor in network.sample(sizes).items():
                np.save(draft / f"case_{number}/{name}.npy", tensor.numpy())
        write_model(network, export.exporter == "dynamo", draft / export.model.name)
        draft.rename(export.folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("exports", nargs="+", type=Export.named, metavar="NETWORK-EXPORTER")
    for export in parser.parse_args().exports:
        write(export)


if __name__ == "__main__":
    main()
