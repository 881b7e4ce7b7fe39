"""Starts the example server on loopback, checks it with tritonclient against NumPy, and overloads it."""

import argparse
import collections
import http.client
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import tritonclient.http as triton
from numpy.typing import NDArray
from tritonclient.utils import InferenceServerException

WORDS, WIDTH, LAYERS, OUTPUTS = 256, 2048, 4, 16
# Far more clients than the queue holds.
CLIENTS, MAX_QUEUE, MAX_BATCH = 32, 8, 16


def require(condition: object, message: str) -> None:
    if not condition:
        raise AssertionError(message)


def write_model(path: Path) -> NDArray[np.float64]:
    """An MLP over an embedding. Returns each word's output by NumPy: any two differ widely."""
    random = np.random.default_rng(0)
    table = random.standard_normal((WORDS, WIDTH), dtype=np.float32)
    weights = [onnx.numpy_helper.from_array(table, "table")]
    nodes = [onnx.helper.make_node("Gather", ["table", "ids"], ["h0"])]
    answers = table.astype(np.float64)
    for i, width in enumerate([WIDTH] * (LAYERS - 1) + [OUTPUTS]):
        weight = random.standard_normal((WIDTH, width), dtype=np.float32) / np.float32(WIDTH**0.5)
        weights.append(onnx.numpy_helper.from_array(weight, f"w{i}"))
        nodes.append(onnx.helper.make_node("MatMul", [f"h{i}", f"w{i}"], [f"p{i}"]))
        nodes.append(onnx.helper.make_node("Tanh", [f"p{i}"], ["y" if i == LAYERS - 1 else f"h{i + 1}"]))
        answers = np.tanh(answers @ weight)
    ids = onnx.helper.make_tensor_value_info("ids", onnx.TensorProto.INT64, ["batch"])
    y = onnx.helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, ["batch", OUTPUTS])
    graph = onnx.helper.make_graph(nodes, "mlp", [ids], [y], weights)
    onnx.save(onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)]), path)
    return answers


@dataclass
class Served:
    address: str
    answers: NDArray[np.float64]

    def infer(
        self,
        client: triton.InferenceServerClient,
        ids: NDArray[np.int64],
        name: str = "",
        binary: bool = True,
        **options: str,
    ) -> str:
        """The reply's status. Raises for a wrong answer, and for none."""
        given = triton.InferInput("ids", list(ids.shape), "INT64").set_data_from_numpy(ids, binary)
        wanted = None if binary else [triton.InferRequestedOutput("y", binary_data=False)]
        try:
            result = client.infer("mlp", [given], outputs=wanted, request_id=name, **options)
        except InferenceServerException as error:
            return str(error.status())
        require(result.get_response().get("id", "") == name, f"request {name} got another's reply")
        y = result.as_numpy("y")
        right = y.shape == (len(ids), OUTPUTS) and np.allclose(y, self.answers[ids], rtol=0, atol=1e-4)
        require(right, f"a wrong answer for {ids}")
        return "200"

    def metrics(self) -> collections.Counter[str]:
        connection = http.client.HTTPConnection(self.address)
        connection.request("GET", "/metrics")
        text = connection.getresponse().read().decode()
        connection.close()
        return collections.Counter({name: int(n) for name, n in re.findall(r"(?m)^(\S+) (\d+)$", text)})


def check_protocol(served: Served) -> None:
    with triton.InferenceServerClient(served.address) as client:
        require(client.is_server_live() and client.is_server_ready(), "the server is not ready")
        require(client.is_model_ready("mlp", "1") and not client.is_model_ready("other"), "wrong models")
        require("binary_tensor_data" in client.get_server_metadata()["extensions"], "wrong extensions")
        inputs = client.get_model_metadata("mlp")["inputs"]
        require(inputs == [{"name": "ids", "datatype": "INT64", "shape": [-1]}], f"wrong inputs: {inputs}")

        ids = np.array([3, 200, 7])
        for status, expected in [
            (served.infer(client, ids), "200"),
            (served.infer(client, ids, binary=False), "200"),
            (served.infer(client, ids, request_compression_algorithm="gzip"), "200"),
            (served.infer(client, ids, binary=False, response_compression_algorithm="gzip"), "200"),
            (served.infer(client, np.array([WORDS])), "400"),
            (served.infer(client, ids.reshape(1, 3)), "400"),
            (served.infer(client, np.zeros(3 << 20, np.int64)), "413"),
            (served.infer(client, np.arange(WORDS)), "200"),
        ]:
            require(status == expected, f"status {status} instead of {expected}")
    print("tritonclient gets right answers, as bytes and as JSON")


def send_requests(served: Served, seed: int, until: float) -> list[tuple[str, float]]:
    """Each reply's status and time. One request in a hundred is bad, and may land in anyone's batch."""
    random = np.random.default_rng(seed)
    replies: list[tuple[str, float]] = []
    with triton.InferenceServerClient(served.address) as client:
        while (start := time.monotonic()) < until:
            ids = random.integers(WORDS, size=random.integers(1, 9))
            bad = random.random() < 0.01
            ids[0] += WORDS * bad
            status = served.infer(client, ids, f"{seed}-{len(replies)}", binary=seed % 4 != 0)
            require(status in ("400" if bad else "200", "503"), f"status {status} for {ids}")
            replies.append((status, time.monotonic() - start))
    return replies


def check_overload(served: Served, seconds: float) -> None:
    before = served.metrics()
    until = time.monotonic() + seconds
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(send_requests, served, seed, until) for seed in range(CLIENTS)]
        replies = [reply for client in clients for reply in client.result()]
    counted = served.metrics() - before

    statuses = collections.Counter(status for status, _ in replies)
    for status in ("200", "400", "503"):
        sent = counted[f'sinter_requests_total{{status="{status}"}}']
        require(sent == statuses[status], f"{sent} replies of status {status} left, {statuses[status]} came")
    require(statuses["200"] > 0 and statuses["503"] > 0, f"the server was not overloaded: {statuses}")
    batch = counted["sinter_batch_requests_sum"] / counted["sinter_batch_requests_count"]
    require(batch > 1, "no requests were batched")
    p99 = np.percentile([taken for status, taken in replies if status == "200"], 99)
    print(
        f"{CLIENTS} clients for {seconds:g} s: {statuses['200']} answered, {statuses['503']} refused as "
        f"overload and {statuses['400']} as bad; none wrong or lost; "
        f"{batch:.1f} requests a batch; p99 {p99 * 1000:.0f} ms"
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--server", default="build/bin/sinter_server")
    parser.add_argument("--seconds", type=float, default=60, help="of overload")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "mlp.onnx")
        answers = write_model(model)
        flags = ["--port=0", "--workers=2", f"--max-queue={MAX_QUEUE}", f"--max-batch={MAX_BATCH}"]
        with subprocess.Popen([arguments.server, model, *flags], stdout=subprocess.PIPE, text=True) as server:
            try:
                line = server.stdout.readline() if server.stdout else ""
                require(line.startswith("listening on http://127.0.0.1:"), "it did not start on loopback")
                served = Served(line.strip().split("//")[1], answers)
                check_protocol(served)
                check_overload(served, arguments.seconds)
                server.terminate()
                require(server.wait(timeout=30) == 0, "SIGTERM did not end it cleanly")
            finally:
                server.kill()
    return 0


if __name__ == "__main__":
    sys.exit(main())
