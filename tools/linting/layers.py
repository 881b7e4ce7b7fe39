"""Checks that each folder includes only the folders beneath it, and that LLVM stays in its back end."""

import sys
from collections.abc import Iterator

from sources import PREFIX, cpp_files, include_closure, includes, project_includes

ANYTHING = ("",)
# What each folder may include. A file follows the first row that it lies under.
LAYERS = {
    "graph/types/": ("graph/types/",),
    "graph/": ("graph/",),
    "passes/": ("passes/", "graph/"),
    "codegen/": ("codegen/", "passes/", "runtime/", "graph/"),
    "runtime/": ("runtime/", "graph/types/"),
    "modules/": ("modules/", "graph/"),
    "tools/": ANYTHING,
    "tests/": ANYTHING,
    "examples/": ANYTHING,
}
LLVM_FOLDER = "codegen/cpu/"


def includes_llvm(name: str) -> bool:
    return any(path[1:].startswith(("llvm/", "llvm-c/")) for path in includes(name))


def faults(name: str) -> Iterator[str]:
    folder = next((folder for folder in LAYERS if name.startswith(folder)), None)
    if folder is None:
        yield "lies outside every layer"
        return
    for path in includes(name):
        if path.startswith('"') and (not path[1:].startswith(PREFIX) or ".." in path):
            yield f"includes {path[1:]}, which is not spelled {PREFIX}<folder>/..."
    for path in project_includes(name):
        if not path.startswith(LAYERS[folder]):
            yield f"includes {path}, but {folder} may include only {', '.join(LAYERS[folder])}"
    if not name.startswith(LLVM_FOLDER):
        for path in filter(includes_llvm, include_closure(name)):
            yield f"sees LLVM's headers (in {path}), which only {LLVM_FOLDER} may"


def main() -> int:
    found = [f"{name}: {fault}" for name in cpp_files() for fault in faults(name)]
    for line in found:
        print(line)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
