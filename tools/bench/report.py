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


def machine(method: Method, results: Sequence[Result]) -> str:
    best = max(
        (limits for result in results for limits in result.limits), key=lambda each: each.flops_per_second
    )
    versions = ", ".join(
        " ".join([contender.title, contender.version, *contender.options]) for contender in method.contenders
    )
    return (
        f"{cpu_name()}, {len(os.sched_getaffinity(0))} logical cores, "
        f"{best.isa} ({best.vector_bits}-bit vectors). "
        f"One core's measured FMA peak is {figure(best.flops_per_second / 1e9)} GFLOP/s.\n"
        f"{versions}; Python {platform.python_version()}.\n"
        f"A time is the median over {method.rounds} alternating rounds of {method.seconds:g} s, "
        "± half the rounds' range."
    )


def setting(method: Method, results: Sequence[Result]) -> str:
    moves_bytes = any(result.workload.bytes_moved for result in results)
    copying = (
        " or, in GB/s, the rate of copying (for decoding, of reading) as many bytes as the workload moves"
    )
    return (
        f"{machine(method, results)}\n"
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


def summary_table(titles: Sequence[str], models: Sequence[Result]) -> str:
    header = [
        "Threads",
        *(f"Over {title}" for title in titles[1:]),
        "Over each model's fastest peer",
        "The least of those",
    ]
    rows = []
    for threads in sorted({result.threads for result in models}):
        chosen = [result for result in models if result.threads == threads]
        ratios = [[result.speed_up(peer) for result in chosen] for peer in range(1, len(titles))]
        ratios.append([result.speed_up_on_fastest() for result in chosen])
        worst = min(chosen, key=Result.speed_up_on_fastest)
        means = [f"{statistics.geometric_mean(each):.2f}" for each in ratios]
        rows.append([str(threads), *means, f"{worst.speed_up_on_fastest():.2f} ({worst.workload.title})"])
    return "Sinter's speed, as the geometric mean over the models:\n\n" + table(header, rows)


def cost_table(titles: Sequence[str], results: Sequence[Result], load_ms: Mapping[str, float]) -> str:
    header = ["Workload", "Threads", *(f"{title}: compile, ms" for title in titles)]
    header += [f"{titles[0]}: load an artifact, ms", *(f"{title}: peak memory, MiB" for title in titles)]
    rows = [
        [
            result.workload.title,
            str(result.threads),
            *(figure(statistics.median(each.compile_ms for each in rounds)) for rounds in result.timings),
            figure(load_ms[result.workload.name]) if result.workload.name in load_ms else "",
            *(memory_cell(max(each.peak_rss_bytes for each in rounds)) for rounds in result.timings),
        ]
        for result in results
    ]
    return table(header, rows)


def markdown(
    method: Method, results: Sequence[Result], call_ms: Mapping[str, float], load_ms: Mapping[str, float]
) -> str:
    titles = [contender.title for contender in method.contenders]
    parts = [setting(method, results)]
    if models := [result for result in results if result.workload.is_model]:
        parts.append(summary_table(titles, models))
    for kind, is_model in (("Model", True), ("Small kernel", False)):
        if chosen := [result for result in results if result.workload.is_model == is_model]:
            parts.append(speed_table(kind, titles, chosen))
    parts += [decoding_sentence(titles, result) for result in results if result.workload.decodes]
    calls = ", ".join(f"{figure(1e3 * ms)} µs for {title}" for title, ms in call_ms.items())
    parts.append(
        f"The peers' times include a call from Python. On a model that does nothing, that takes {calls}."
    )
    most_threads = max(result.threads for result in results)
    parts.append(
        cost_table(titles, [result for result in results if result.threads == most_threads], load_ms)
    )
    parts.append(
        "Compile time runs from opening the file to being ready to run, in a new process with no cache.\n"
        "For torch.compile it is the first call.\n"
        "Peak memory is what is resident while the model runs, after compiling.\n"
        "A peer's leaves out Python and NumPy."
    )
    return "\n\n".join(parts) + "\n"
