"""`python -m tests.differential.walk` takes several walks side by side, and sums them up."""

import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import click

from embedded_agent.scheduler.planner import preview
from tests.differential.walk import judging, records
from tests.differential.walk.walker import walk
from tests.support.lab import find_nomad


@click.command()
@click.option("--seed", default=0, help="The first walk's. The others follow it.")
@click.option("--walks", default=4, help="Each has a server of its own, and mostly waits for it.")
@click.option("--steps", default=250, help="For each walk.")
@click.option("--version", default="", help="An older Nomad, from NOMAD_VERSIONS.")
@click.option("--out", type=Path, default=Path(".tools/walk"), help="Where wrong steps are kept.")
@click.option("--replay", type=Path, multiple=True, help="Judge a kept step again, with no server.")
def main(seed, walks, steps, version, out, replay):
    if replay:
        sys.exit(max(map(judge_again, replay)))
    one = partial(walk, find_nomad(version), steps=steps, folder=out, say=click.echo)
    with ProcessPoolExecutor(walks) as pool:
        tally = sum((each.tally for each in pool.map(one, range(seed, seed + walks))), Counter())
    click.echo(summary(tally))
    sys.exit(bool(tally["wrong verdict"] or tally["wrong certain"]))


def judge_again(folder):
    draft, before, real = records.load(folder)
    plan = preview(before, draft)
    faults = list(judging.faults(draft, plan, real))
    click.echo(f"{folder.name}: {plan.verdict}. {plan.headline}")
    for kind, text in faults:
        click.echo(f"  [{kind}] {text}")
    return bool(faults)


def summary(tally):
    def share(name, whole="steps"):
        return f"{tally[name]} {name} ({tally[name] / (tally[whole] or 1):.1%})"

    wrong = (f"{tally[f'wrong {kind}']} wrong {kind}" for kind in ("verdict", "certain", "counts"))
    return "\n".join(
        [
            f"{tally['steps']} steps: {', '.join(wrong)}",
            ", ".join(map(share, ("fits", "may-not-fit", "does-not-fit"))),
            f"{tally['actions']} actions: {share('certain', 'actions')}",
            ", ".join(map(share, ("steps with blocked jobs", "steps with evictions"))),
            f"{tally['wrong endless']} more steps that Nomad never finished",
            f"{1 - tally['free memory'] / tally['memory']:.0%} of the memory was in use",
        ]
    )


if __name__ == "__main__":
    main()
