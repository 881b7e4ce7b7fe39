"""The method: time the contenders and the machine in alternating rounds."""

import json
import statistics
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

from contender import Contender, Timing
from process import output_of


@dataclass(frozen=True)
class Work:
    name: str
    title: str
    _: KW_ONLY
    is_model: bool = False  # small kernels are reported apart
    decodes: bool = False  # then its time and its bound are those of one token after the prompt
    # What bounds its speed, if either does: its matrix products, or the bytes that it reads and writes.
    flops: int = 0
    bytes_moved: int = 0


@dataclass(frozen=True)
class Limits:
    isa: str
    vector_bits: int
    flops_per_second: float  # of one core
    bytes_per_second: float  # of a copy
    read_bytes_per_second: float


@dataclass(frozen=True)
class Result:
    """One workload at one thread count. Each list has an entry for each round."""

    workload: Work
    threads: int
    timings: Sequence[Sequence[Timing]]  # for Sinter, then each peer
    limits: Sequence[Limits]

    def median_ms(self, contender: int) -> float:
        return statistics.median(timing.median_ms for timing in self.timings[contender])

    def spread(self, contender: int) -> float:
        """Half the range of the rounds' medians, as a share of their median."""
        times = [timing.median_ms for timing in self.timings[contender]]
        return (max(times) - min(times)) / 2 / self.median_ms(contender)

    def speed_up(self, peer: int) -> float:
        return self.median_ms(peer) / self.median_ms(0)

    def speed_up_on_fastest(self) -> float:
        return min(self.speed_up(peer) for peer in range(1, len(self.timings)))

    def least_ms(self) -> float:
        """The time that the machine's limit allows, or 0 for a workload that has none."""
        flop_rate = self.threads * max(limits.flops_per_second for limits in self.limits)
        byte_rate = max(
            each.read_bytes_per_second if self.workload.decodes else each.bytes_per_second
            for each in self.limits
        )
        return 1e3 * max(self.workload.flops / flop_rate, self.workload.bytes_moved / byte_rate)


@dataclass(frozen=True)
class Method:
    contenders: Sequence[Contender]  # Sinter first
    limits_program: Path
    rounds: int
    seconds: float

    def measure_limits(self, workload: Work, threads: int) -> Limits:
        # A copy within as many bytes as the workload moves gets the same help from the caches.
        size = workload.bytes_moved or 1 << 20
        return Limits(**json.loads(output_of([self.limits_program, str(threads), str(size)])))

    def alternate(self, workload: Work, threads: int, timers: Sequence[Callable[[float], Timing]]) -> Result:
        """Each timer measures one contender for the seconds that it is given."""
        timings: list[list[Timing]] = [[] for _ in timers]
        limits = []
        order = list(enumerate(timers))
        for _ in range(self.rounds):
            limits.append(self.measure_limits(workload, threads))
            for index, timer in order:
                timings[index].append(timer(self.seconds))
            order.reverse()
        return Result(workload, threads, timings, limits)
