"""Does what a page of the manual says, in the current folder, and fails if it turns out otherwise.

A block whose first line is a comment that names a file is written to that file. The `sh` blocks run in one
shell, and a `text` block after one is how that block's output must end.
"""

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"(?:#|//) ([\w/]+\.\w+)\n")

# Whatever the page starts in the background ends with it.
PRELUDE = """
set -euo pipefail
trap 'status=$?; [[ $status == 0 ]] || { cat "$log"; kill $! 2>/dev/null; }' EXIT
log=$PWD/output.log
"""


def commands(page: str) -> Iterator[str]:
    yield PRELUDE
    previous = ""
    for language, body in BLOCK.findall(page):
        if name := FILE_NAME.match(body):
            yield f"printf %s {shlex.quote(body)} >{name[1]}"
        elif language == "sh":
            yield f'printf %s {shlex.quote(body)}\n{{\n{body}}} >"$log"'
        elif language == "text" and previous == "sh":
            yield f'tail -n {len(body.splitlines())} "$log" | diff - <(printf %s {shlex.quote(body)})'
        previous = language


def main() -> int:
    script = "\n".join(commands(Path(sys.argv[1]).read_text(encoding="utf-8")))
    return subprocess.run(["bash", "-c", script], env=os.environ | {"no_proxy": "*"}, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
