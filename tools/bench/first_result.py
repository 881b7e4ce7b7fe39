"""Times a model from process start to first result: Sinter from an artifact, beside ONNX Runtime."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

# Python's start and the imports are left out of ONNX Runtime's time, since a C++ service would not pay them.
PEER = """
import sys, time, numpy, onnxruntime
start = time.perf_counter()
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = int(sys.argv[3])
session = onnxruntime.InferenceSession(sys.argv[1], options, providers=["CPUExecutionProvider"])
def ones(port):
    shape = [n if isinstance(n, int) else int(sys.argv[2]) if i else 1 for i, n in enumerate(port.shape)]
    return numpy.ones(shape, port.type[len("tensor("):-1].replace("float", "float32"))
value = session.run(None, {port.name: ones(port) for port in session.get_inputs()})[0].flat[0]
print(value, time.perf_counter() - start)
"""


def timed(command: Sequence[str | Path]) -> tuple[list[float], float]:
    """The numbers that a program prints, and its seconds from start to exit."""
    start = time.perf_counter()
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return [float(word) for word in output.split()], time.perf_counter() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="an ONNX file")
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--length", type=int, default=128, help="of each symbolic axis but the batch")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    sizes = [str(arguments.length), str(arguments.threads)]
    ours, theirs = [], []
    with tempfile.TemporaryDirectory() as folder:
        artifact = Path(folder) / "model.sinter"
        command = [arguments.build / "bin/sinter", "compile", arguments.model, "-o", artifact]
        subprocess.run(command, check=True)
        for _run in range(arguments.runs):
            (value,), seconds = timed([arguments.build / "bin/sinter_first_result", artifact, *sizes])
            ours.append(seconds)
            (expected, seconds), _ = timed([sys.executable, "-c", PEER, arguments.model, *sizes])
            theirs.append(seconds)
            if not abs(value - expected) <= 1e-4 * max(1, abs(expected)):
                print(f"Sinter gives {value}, and ONNX Runtime {expected}", file=sys.stderr)
                return 1
    ours_ms, theirs_ms = (statistics.median(times) * 1e3 for times in (ours, theirs))
    print(f"Sinter {ours_ms:.1f} ms, ONNX Runtime {theirs_ms:.1f} ms")
    return 0


if __name__ == "__main__":
    sys.exit(main())
