"""ONNX Runtime's results for all-MiniLM-L6-v2, as the yardstick for Sinter's.

    write      tokenises the sentences below and stores a sample of the outputs for tests/models
    compare    runs the stored batches through build/bin/sinter, and compares every output element

Needs numpy and onnxruntime, and for `write` also tokenizers 1.0 or later.
"""

import argparse
import itertools
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parents[1]
FIXTURE = ROOT / "tests/models/minilm_expected.txt"
TOLERANCE = 1e-4
RANDOM_SAMPLES = 200
SENSITIVE_SAMPLES = 60
CLS, SEP = 101, 102

SENTENCES = [
    "The ferry left early.",
    "Nobody had told the lighthouse keeper that the shipping lane was moved three miles north.",
    "A compiler turns a description of what to compute into instructions for how to compute it.",
    "Is it cheaper to repair the old boiler, or to replace it before winter?",
    "She measured 250 grams of rye flour, added the starter, and left the dough by the window overnight.",
    "Rain is expected on Thursday, with gusts of up to 70 km/h along the coast.",
    "The café on the corner serves crème brûlée on Sundays only!",
    "After the second goal the visiting side stopped pressing and waited for the whistle.",
    "Photosynthesis stores the energy of sunlight in sugars, and releases oxygen as a by-product.",
    "Please return the signed form by 14 March; late applications cannot be considered.",
    "My grandfather kept bees, and never once wore gloves.",
    "Error 404 means that the server could not find the page you asked for.",
    "The violinist retuned between movements while the audience coughed.",
]

# For each sequence length, each row's number of sentences. Rows that are too long are cut, the rest padded.
BATCHES = {
    1: [1],
    7: [1],
    128: [10],
    77: [6, 1, 3],
    512: [40, 1, 2, 3, 5, 8, 13, 21, 1, 4, 30, 2, 6, 10, 17, 40],
}


@dataclass(frozen=True)
class Row:
    first_segment: int  # the tokens after this many have type 1
    ids: list[int]


@dataclass(frozen=True)
class Batch:
    length: int
    rows: list[Row]

    def inputs(self) -> dict[str, NDArray[np.int64]]:
        ids, mask, types = np.zeros((3, len(self.rows), self.length), np.int64)
        for index, row in enumerate(self.rows):
            ids[index, : len(row.ids)] = row.ids
            mask[index, : len(row.ids)] = 1
            types[index, row.first_segment : len(row.ids)] = 1
        return {"input_ids": ids, "attention_mask": mask, "token_type_ids": types}


def fetch(name: str) -> str:
    command = [str(ROOT / "tools/fetch-model"), name]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def expected_output(model: str, batch: Batch, optimise: bool = True) -> NDArray[np.float32]:
    options = onnxruntime.SessionOptions()
    if not optimise:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return np.asarray(session.run(None, batch.inputs())[0], np.float32)


def tokenise() -> list[list[int]]:
    import tokenizers  # noqa: PLC0415 (`compare` works without it)

    tokenizer = tokenizers.Tokenizer.from_file(fetch("minilm-tokenizer")).compile()
    encoded = [list(tokenizer.encode(sentence).ids) for sentence in SENTENCES]
    return [ids[1 : ids.index(SEP)] for ids in encoded]


def make_row(sentences: list[list[int]], position: int, count: int, length: int) -> Row:
    """Every third row is a pair: its first sentence, then the others as a second segment."""
    first, *others = itertools.islice(itertools.cycle(sentences), position, position + count)
    pair = position % 3 == 2 and count > 1
    ids = [CLS, *first, *([SEP] if pair else []), *itertools.chain(*others)][: max(length - 1, 1)]
    ids = [*ids, SEP][:length]
    return Row(len(first) + 2 if pair else len(ids), ids)


def choose_samples(output: NDArray[np.float32], unoptimised: NDArray[np.float32]) -> list[int]:
    """Random elements, padded positions included, and the last. A few positions magnify rounding a
    hundredfold, so also the worst element of those where ONNX Runtime most disagrees with itself."""
    chosen = np.random.default_rng(output.size).choice(output.size, RANDOM_SAMPLES, replace=False)
    disagreement = np.abs(output - unoptimised).reshape(-1, output.shape[-1])
    positions = np.argsort(disagreement.max(axis=1), kind="stable")[-SENSITIVE_SAMPLES:]
    sensitive = positions * output.shape[-1] + disagreement[positions].argmax(axis=1)
    return sorted({*chosen.tolist(), *sensitive.tolist(), output.size - 1})


def write() -> int:
    model, sentences = fetch("minilm"), tokenise()
    lines = [
        f"# Written by tools/minilm_reference.py with ONNX Runtime {onnxruntime.__version__}.",
        "# batch ROWS LENGTH; row FIRST_SEGMENT_LENGTH TOKEN_ID...; value ROW POSITION FEATURE OUTPUT",
    ]
    for length, counts in BATCHES.items():
        batch = Batch(
            length, [make_row(sentences, index, count, length) for index, count in enumerate(counts)]
        )
        output = expected_output(model, batch)
        lines.append(f"batch {len(counts)} {length}")
        lines += [f"row {row.first_segment} {' '.join(map(str, row.ids))}" for row in batch.rows]
        for flat in choose_samples(output, expected_output(model, batch, optimise=False)):
            index = np.unravel_index(flat, output.shape)
            lines.append(f"value {' '.join(map(str, index))} {output[index]:.7f}")
    FIXTURE.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return 0


def stored_batches() -> list[Batch]:
    batches: list[Batch] = []
    for line in FIXTURE.read_text(encoding="utf-8").splitlines():
        kind, *fields = line.split()
        if kind == "batch":
            batches.append(Batch(int(fields[1]), []))
        elif kind == "row":
            batches[-1].rows.append(Row(int(fields[0]), [int(field) for field in fields[1:]]))
    return batches


def sinter_output(model: str, batch: Batch) -> NDArray[np.float32]:
    with tempfile.TemporaryDirectory() as folder:
        command = [str(ROOT / "build/bin/sinter"), "run", model, "--no-cache", "--output-dir", folder]
        for name, values in batch.inputs().items():
            np.save(f"{folder}/{name}.npy", values)
            command += ["--input", f"{name}={folder}/{name}.npy"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return np.asarray(np.load(f"{folder}/output_0.npy"), np.float32)


def compare() -> int:
    model = fetch("minilm")
    status = 0
    for batch in stored_batches():
        actual, expected = sinter_output(model, batch), expected_output(model, batch)
        difference = np.abs(actual - expected).max() if actual.shape == expected.shape else np.inf
        print(
            f"{len(batch.rows)}x{batch.length}: largest difference {difference:.2e} in {expected.size} values"
        )
        if not difference <= TOLERANCE:  # also true of NaN
            status = 1
    return status


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=["write", "compare"])
    return write() if parser.parse_args().action == "write" else compare()


if __name__ == "__main__":
    sys.exit(main())
