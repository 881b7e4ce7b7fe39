"""How a Python program times its own calls."""

import time
from collections.abc import Callable

WARM_UP_SHARE = 0.2  # of the time that is measured
LEAST_CALLS = 3


def time_calls(call: Callable[[], object], seconds: float, least: int) -> list[float]:
    times: list[float] = []
    end = start = time.perf_counter()
    deadline = start + seconds
    while end < deadline or len(times) < least:
        start = time.perf_counter()
        call()
        end = time.perf_counter()
        times.append(end - start)
    return times
