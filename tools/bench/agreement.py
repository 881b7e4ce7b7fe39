"""Checks that Sinter's training follows PyTorch's, and that safetensors files go both ways with Python."""

import argparse
import json
import tempfile
from collections.abc import Mapping
from pathlib import Path

import torch
from options import add_build_option, built_program
from process import BenchError, exit_on_error, output_of
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch_models import TRAININGS, Training
from training import LOSS_TOLERANCE, largest_difference, sinter_contender, torch_contender, training_command

Tensors = Mapping[str, Tensor]

STEPS = 20
INDEX = "model.safetensors.index.json"
METADATA = {"format": "pt", "ünï": 'a "quoted"\nline'}
DTYPES = {
    "bool": torch.bool,
    **{f"i{bits}": getattr(torch, f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"u{bits}": getattr(torch, f"uint{bits}") for bits in (8, 16, 32, 64)},
    **{f"f{bits}": getattr(torch, f"float{bits}") for bits in (16, 32, 64)},
    "bf16": torch.bfloat16,
}


def require(holds: bool, problem: str) -> None:
    if not holds:
        raise BenchError(problem)


def check_losses(training: Training, build: Path, scratch: Path) -> None:
    sinter, files = sinter_contender(build), training.write_files(scratch)

    def losses(command: list[str | Path]) -> list[float]:
        return list(json.loads(output_of([*command, *files, "--steps", str(STEPS)]))["losses"])

    expected = losses(training_command(torch_contender("PyTorch"), training))
    trained = scratch / "trained.safetensors"
    for fusion, options in (("on", ["--save", str(trained)]), ("off", ["--no-backward-fusion"])):
        difference = largest_difference(losses(training_command(sinter, training, *options)), expected)
        print(
            f"{training.title}, backward fusion {fusion}: the loss goes from {expected[0]:.4f} to "
            f"{expected[-1]:.4f} in {STEPS} steps, and differs from PyTorch's by at most {difference:.2g}"
        )
        require(difference <= LOSS_TOLERANCE, f"that is more than {LOSS_TOLERANCE:g}")

    model = training.model()
    model.parameters.load_state_dict(load_file(trained))
    inputs, labels = (load_file(files[-1])[name][0] for name in ("inputs", "labels"))
    resumed = training_command(sinter, training, "--weights", trained, "--batches", files[-1], "--steps", "1")
    difference = largest_difference(
        json.loads(output_of(resumed))["losses"], [model.loss(inputs, labels).item()]
    )
    print(f"{training.title}: with the weights that Sinter saved, the two losses differ by {difference:.2g}")
    require(difference <= LOSS_TOLERANCE, f"that is more than {LOSS_TOLERANCE:g}")


def sample_tensors() -> Tensors:
    """Random bits, so NaNs and extremes too, in every dtype and in ordinary, scalar and empty shapes."""
    torch.manual_seed(0)
    tensors = {}
    for name, dtype in DTYPES.items():
        bits = torch.randint(2 if dtype == torch.bool else 256, (3, 5, 7 * dtype.itemsize), dtype=torch.uint8)
        tensors[f"{name}.block"] = bits.view(dtype)
        tensors[f"{name}.scalar"] = torch.ones((), dtype=dtype)
        tensors[f"{name}.empty"] = torch.zeros((2, 0), dtype=dtype)
    return tensors


def save_shards(tensors: Tensors, index: Path, count: int = 3) -> None:
    weight_map = {}
    for number in range(count):
        shard, names = f"model-{number + 1:05}-of-{count:05}.safetensors", list(tensors)[number::count]
        save_file({name: tensors[name] for name in names}, index.with_name(shard), METADATA)
        weight_map.update(dict.fromkeys(names, shard))
    total = sum(tensor.nbytes for tensor in tensors.values())
    index.write_text(json.dumps({"metadata": {"total_size": total}, "weight_map": weight_map}))


def load_with_metadata(path: Path) -> Tensors:
    with safe_open(path, "pt") as file:
        require(METADATA.items() <= file.metadata().items(), f"{path.name} has lost its metadata")
    return dict(load_file(path))


def load_shards(index: Path) -> Tensors:
    weight_map = json.loads(index.read_text(encoding="utf-8"))["weight_map"]
    shards = {shard: load_with_metadata(index.with_name(shard)) for shard in set(weight_map.values())}
    require(len(shards) > 1, "Sinter wrote a single shard")
    return {name: shards[shard][name] for name, shard in weight_map.items()}


def check_copy(program: Path, source: Path, target: Path, tensors: Tensors) -> None:
    """Equal copies could hide two mistakes that cancel, so Sinter also says what it has read."""
    understood = {
        name: (type_, [float(value) for value in values])
        for name, type_, *values in map(str.split, output_of([program, source, target]).splitlines())
    }
    copies = load_shards(target) if target.name == INDEX else load_with_metadata(target)
    require(copies.keys() == tensors.keys() == understood.keys(), "the tensors' names have changed")
    for name, tensor in tensors.items():
        type_, values = understood[name]
        expected_type = f"{name.partition('.')[0]}[{','.join(map(str, tensor.shape))}]"
        same_values = repr(values) == repr(tensor.flatten().double().tolist())  # so that NaN equals NaN
        require(type_ == expected_type and same_values, f"Sinter misreads {name}")
        copy = copies[name]
        same_bits = torch.equal(copy.flatten().view(torch.uint8), tensor.flatten().view(torch.uint8))
        require(
            (copy.dtype, copy.shape) == (tensor.dtype, tensor.shape) and same_bits, f"Sinter miswrites {name}"
        )


def check_files(build: Path, scratch: Path) -> None:
    program, tensors = built_program(build, "sinter_copy_tensors"), sample_tensors()
    theirs, ours = scratch / "python", scratch / "sinter"
    theirs.mkdir()
    ours.mkdir()
    save_file(tensors, theirs / "whole.safetensors", METADATA)
    save_shards(tensors, theirs / INDEX)
    for name in ("whole.safetensors", INDEX):
        check_copy(program, theirs / name, ours / name, tensors)
    print(f"safetensors: {len(DTYPES)} dtypes go both ways bit for bit, in one file and in shards")


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench/run agreement", description=__doc__)
    add_build_option(parser)
    build = parser.parse_args().build
    with tempfile.TemporaryDirectory() as scratch:
        check_files(build, Path(scratch))
        # Not the MLP: once rounding tips one ReLU the other way, even PyTorch's own f32 and f64 losses
        # drift apart by a third of the tolerance.
        check_losses(TRAININGS["transformer"], build, Path(scratch))


if __name__ == "__main__":
    with exit_on_error("agreement"):
        main()
