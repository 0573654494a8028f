"""The long run: `python -m tests.differential` prints each disagreement, then the agreement."""

import os
import sys
import tempfile
from collections import Counter

import click

from tests.differential.families import FAMILIES
from tests.differential.trial import trial
from tests.support.lab import find_nomad


@click.command()
@click.option("--version", "versions", multiple=True, default=("1.11.3", "1.9.7", "1.7.7"))
@click.option("--seed", "seeds", multiple=True, type=int, default=range(3))
@click.option("--cases", default=3 * len(FAMILIES), help="For each version and seed.")
@click.option("--only", default="", help="Only the cases whose names start with this.")
def main(versions, seeds, cases, only):
    wrong = 0
    for version in versions:
        tally = Counter()
        for seed in seeds:
            result = trial(find_nomad(version), seed, cases, only)
            for fault in result.faults:
                print(f"{version} seed {seed} {fault}", flush=True)
            tally += result.tally
        print(f"{version}: " + ", ".join(f"{n} {name}" for name, n in tally.items()), flush=True)
        wrong += tally["cases"] - tally["right"]
    sys.exit(1 if wrong else 0)


with tempfile.TemporaryDirectory() as home:
    os.environ["NOMADTUI_HOME"] = home  # or its commits would fill the developer's own history
    main()
