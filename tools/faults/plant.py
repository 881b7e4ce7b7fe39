"""Plants the faults of planted.toml one at a time, in a copy of the tree, and sees which the tests catch."""

import argparse
import filecmp
import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TREE = ROOT / ".cache/faults"
BUILD = TREE / "build"


class PlantError(Exception):
    """Why the tests cannot be judged."""


@dataclass(frozen=True)
class Fault:
    title: str
    file: str
    right: str
    wrong: str
    tests: list[str]


@dataclass(frozen=True)
class Catch:
    test: str
    case: str


def output_of(*command: str | Path, folder: Path = TREE) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise PlantError(f"{' '.join(map(str, command))} failed:\n{done.stdout[-4000:]}{done.stderr}")
    return done.stdout


def copy_tree() -> None:
    """Unchanged files keep their dates, so a second run builds little."""
    names = output_of("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", folder=ROOT)
    for name in names.split("\0"):
        source, copy = ROOT / name, TREE / name
        if source.is_file() and not (copy.exists() and filecmp.cmp(source, copy, shallow=False)):
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, copy)


def build(target: str) -> None:
    output_of("cmake", "--build", BUILD, "--parallel", str(os.cpu_count()), "--target", target)


def look_up(test: str) -> tuple[list[str], dict[str, list[str]]]:
    """A test's command, which is empty until its program is built, and its properties."""
    listing = json.loads(output_of("ctest", "--show-only=json-v1", "-R", f"^{test}$", folder=BUILD))
    if not listing["tests"]:
        raise PlantError(f"there is no test '{test}'")
    [entry] = listing["tests"]
    return entry.get("command", []), {item["name"]: item["value"] for item in entry["properties"]}


def failing_case(test: str, *options: str) -> str | None:
    """Builds and runs one of CTest's tests as far as its first failure."""
    _, properties = look_up(test)
    build(Path(properties["REQUIRED_FILES"][0]).name)
    (program, *arguments), _ = look_up(test)
    environment = os.environ | dict(item.split("=", 1) for item in properties.get("ENVIRONMENT", []))
    command = [program, *(options or arguments), "--abort-after=1"]
    done = subprocess.run(command, cwd=TREE, env=environment, capture_output=True, text=True, check=False)
    if done.returncode == 0 and re.search(r"assertions: *[1-9]", done.stdout):
        return None
    cases = re.findall(r"^TEST CASE: +(.*)", done.stdout, re.MULTILINE)
    if not cases:
        raise PlantError(f"{test} neither passed nor named a case that failed:\n{done.stdout}{done.stderr}")
    return str(cases[-1])


@contextmanager
def planted(fault: Fault) -> Iterator[None]:
    path = TREE / fault.file
    text = path.read_text()
    path.write_text(text.replace(fault.right, fault.wrong))
    try:
        yield
    finally:
        path.write_text(text)


def catch(fault: Fault) -> Catch | None:
    with planted(fault):
        for test in fault.tests:
            if case := failing_case(test):
                return Catch(test, case)
    return None


def check_innocence(catches: Sequence[Catch]) -> None:
    """A case that fails anyway has caught nothing."""
    for found in dict.fromkeys(catches):
        # doctest splits a filter at its commas, and breaks a long name's line.
        if failing_case(found.test, f"--test-case={found.case.replace(',', '?')}*"):
            raise PlantError(f"'{found.case}' of {found.test} fails with no fault planted")


def read_faults() -> list[Fault]:
    entries = tomllib.loads(Path(__file__).with_name("planted.toml").read_text())["fault"]
    faults = [Fault(**entry) for entry in entries]
    for fault in faults:
        if (count := (ROOT / fault.file).read_text().count(fault.right)) != 1:
            raise PlantError(f"{fault.file} holds '{fault.right}' {count} times, not once")
    return faults


def main() -> int:
    faults = read_faults()
    parser = argparse.ArgumentParser(prog="tools/faults/plant", description=__doc__)
    parser.add_argument("numbers", nargs="*", type=int, metavar="N", help="which faults; default: all")
    numbers = parser.parse_args().numbers or range(1, len(faults) + 1)
    if not all(1 <= number <= len(faults) for number in numbers):
        parser.error(f"the faults are numbered from 1 to {len(faults)}")
    copy_tree()
    output_of("cmake", "--preset", "release")
    catches = []
    for number in numbers:
        fault = faults[number - 1]
        found = catch(fault)
        verdict = f"caught by {found.test}: {found.case}" if found else "SURVIVED"
        print(f"{number:2}. {fault.title}\n    {verdict}", flush=True)
        if found:
            catches.append(found)
    check_innocence(catches)
    print(f"{len(catches)} of {len(numbers)} faults were caught")
    return 0 if len(catches) == len(numbers) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (PlantError, OSError) as error:
        sys.exit(f"plant: {error}")
