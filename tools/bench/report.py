"""The results as Markdown."""

import os
import platform
import statistics
from collections.abc import Mapping, Sequence
from pathlib import Path

from measure import Method, Result
from tables import figure, table


def cpu_name() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())


def setting(method: Method, results: Sequence[Result]) -> str:
    best = max(
        (limits for result in results for limits in result.limits), key=lambda each: each.flops_per_second
    )
    versions = ", ".join(
        " ".join([contender.title, contender.version, *contender.options]) for contender in method.contenders
    )
    moves_bytes = any(result.workload.bytes_moved for result in results)
    copying = " or, in GB/s, the rate of copying as many bytes as the workload moves"
    return (
        f"{cpu_name()}, {len(os.sched_getaffinity(0))} logical cores, "
        f"{best.isa} ({best.vector_bits}-bit vectors). "
        f"One core's measured FMA peak is {figure(best.flops_per_second / 1e9)} GFLOP/s.\n"
        f"{versions}; Python {platform.python_version()}.\n"
        f"A time is the median over {method.rounds} alternating rounds of {method.seconds:g} s, "
        "± half the rounds' range.\n"
        "A ratio is the peer's time over Sinter's, so above 1 Sinter is faster.\n"
        f"The limit is the FMA peak times the threads{copying if moves_bytes else ''}."
    )


def limit_cells(result: Result) -> list[str]:
    least_ms, workload = result.least_ms(), result.workload
    if not least_ms:
        return ["", ""]
    amount, unit = (workload.flops, "GFLOP/s") if workload.flops else (workload.bytes_moved, "GB/s")
    shares = (f"{least_ms / result.median_ms(index):.0%}" for index in range(len(result.timings)))
    return [f"{figure(amount / least_ms / 1e6)} {unit}", " / ".join(shares)]


def time_cell(result: Result, contender: int) -> str:
    spread = f" ± {result.spread(contender):.0%}" if len(result.timings[contender]) > 1 else ""
    return figure(result.median_ms(contender)) + spread


def speed_table(kind: str, titles: Sequence[str], results: Sequence[Result]) -> str:
    header = [kind, "Threads", f"{titles[0]}, ms"]
    for title in titles[1:]:
        header += [f"{title}, ms", "Ratio"]
    header += ["Limit", f"Share of it, {' / '.join(titles)}"]
    rows = []
    for result in results:
        row = [result.workload.title, str(result.threads)]
        for index in range(len(titles)):
            row.append(time_cell(result, index))
            if index > 0:
                row.append(f"{result.speed_up(index):.2f}")
        rows.append(row + limit_cells(result))
    return table(header, rows)


def memory_cell(size: int) -> str:
    return figure(size / 2**20) if size else ""


def decoding_sentence(titles: Sequence[str], result: Result) -> str:
    rates = (f"{title} {figure(1e3 / result.median_ms(index))}" for index, title in enumerate(titles))
    threads = f"{result.threads} thread{'' if result.threads == 1 else 's'}"
    return f"{result.workload.title}, on {threads}, in tokens a second: {', '.join(rates)}."


def cost_table(titles: Sequence[str], results: Sequence[Result]) -> str:
    header = ["Workload", "Threads"]
    header += [f"{title}: compile, ms" for title in titles] + [
        f"{title}: peak memory, MiB" for title in titles
    ]
    rows = [
        [
            result.workload.title,
            str(result.threads),
            *(figure(statistics.median(each.compile_ms for each in rounds)) for rounds in result.timings),
            *(memory_cell(max(each.peak_rss_bytes for each in rounds)) for rounds in result.timings),
        ]
        for result in results
    ]
    return table(header, rows)


def markdown(method: Method, results: Sequence[Result], call_ms: Mapping[str, float]) -> str:
    titles = [contender.title for contender in method.contenders]
    parts = [setting(method, results)]
    for kind, is_model in (("Model", True), ("Small kernel", False)):
        if chosen := [result for result in results if result.workload.is_model == is_model]:
            parts.append(speed_table(kind, titles, chosen))
    parts += [decoding_sentence(titles, result) for result in results if result.workload.decodes]
    parts += [
        f"{title} is called from Python. Its times include that call, which takes {figure(1e3 * ms)} µs "
        "on a model that does nothing."
        for title, ms in call_ms.items()
    ]
    most_threads = max(result.threads for result in results)
    parts.append(cost_table(titles, [result for result in results if result.threads == most_threads]))
    parts.append(
        "Compile time runs from opening the file to being ready to run, in a new process.\n"
        "Peak memory is resident; a peer's leaves out Python and NumPy."
    )
    return "\n\n".join(parts) + "\n"
