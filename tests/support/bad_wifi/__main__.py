"""python -m tests.support.bad_wifi [RUNS]"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.support.bad_wifi.parts import node_phones
from tests.support.bad_wifi.run import Run

runs = int(sys.argv[1]) if sys.argv[1:] else 500
counts = Counter()
with node_phones() as phones:
    for seed in range(runs):
        with tempfile.TemporaryDirectory() as folder:
            try:
                counts += Run(seed, Path(folder), phones).play()
            except AssertionError as fault:
                counts["FAULTS"] += 1
                print(f"Seed {seed}: {fault}")
print(f"{runs} runs, {counts['FAULTS']} with a fault:", ", ".join(f"{count} {what}" for what, count in counts.items()))
sys.exit(bool(counts["FAULTS"]))
