"""docs/performance.md, where each benchmark's results lie between markers of their own."""

from pathlib import Path

from process import ROOT, BenchError

PAGE = ROOT / "docs/performance.md"


def page_with(marker: str, results: str) -> str:
    begin, end = f"<!-- {marker}:begin -->", f"<!-- {marker}:end -->"
    before, _, rest = PAGE.read_text(encoding="utf-8").partition(begin)
    _, found, after = rest.partition(end)
    if not found:
        raise BenchError(f"{PAGE} needs {begin}, and {end} after it")
    return f"{before}{begin}\n{results}{end}{after}"


def replace_file(path: Path, text: str) -> None:
    draft = path.with_name(path.name + ".new")
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)
