"""Running `orchard` as a user does."""

import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

ORCHARD = Path(sys.executable).with_name("orchard")


class Cost(NamedTuple):
    seconds: float
    peak_mb: int
    """Of the main process. Workers are forked from it, and share most of that."""


def cost_of(*arguments: object, program: Path = ORCHARD) -> Cost:
    start, peak_kb = time.perf_counter(), 0
    with subprocess.Popen(
        [program, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as process:
        while process.returncode is None:
            # Not getrusage, whose peak begins at that of the process that forked.
            with suppress(OSError, TypeError):
                peak_kb = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])
            with suppress(subprocess.TimeoutExpired):
                complaints = process.communicate(timeout=0.05)[1]
    if process.returncode:
        raise RuntimeError(complaints.decode())
    return Cost(time.perf_counter() - start, round(peak_kb / 1024))
