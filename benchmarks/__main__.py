"""`python -m benchmarks [NAME...]` prints a Markdown table of results."""

import gc
import importlib
import os
import pkgutil
import sys
import tempfile

import benchmarks
from console.cli.main import GC_THRESHOLD


def main() -> None:
    gc.set_threshold(GC_THRESHOLD)  # as the program does
    names = sys.argv[1:] or [module.name for module in pkgutil.iter_modules(benchmarks.__path__)]
    print("| measure | result | against | target | met |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as home:
        os.environ["NOMADTUI_HOME"] = home
        for name in names:
            if name.startswith("_"):
                continue
            module = importlib.import_module(f"benchmarks.{name}")
            for row in module.run() if hasattr(module, "run") else ():
                cells = (
                    row.measure,
                    row.result,
                    row.against,
                    row.target,
                    "yes" if row.met else "**no**",
                )
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
