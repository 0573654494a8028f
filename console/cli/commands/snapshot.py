"""`nomadtui snapshot`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from console.cli import options

if TYPE_CHECKING:
    from console.clusters.choice import ClusterChoice


@click.command()
@click.argument("file", type=click.Path())
@options.output_format
@options.cluster
def command(file: str, output_format: str, choice: ClusterChoice) -> int:
    """Save the cluster's state to FILE, to plan on later with --snapshot FILE.

    It holds salted digests in the place of env, meta, templates and driver config.
    """
    from console.cli import output
    from console.cli.loading import loaded
    from console.cli.overwriting import refuse_to_replace_a_job
    from console.cli.working import working
    from console.clusters.snapshot import write_snapshot
    from console.clusters.specs import whole_state
    from console.reports.document import Paragraph
    from console.reports.notices import notice_fields
    from console.reports.plan import warning_blocks
    from embedded_agent.model.text import clean

    refuse_to_replace_a_job(file)
    with loaded(choice, warn_of_fallback=True) as cluster:
        cluster.state.require_nodes()
        with working() as progress:
            whole_state(cluster, progress)
        write_snapshot(file, cluster)
        warnings = cluster.state.caveats
        output.report(
            cluster,
            output_format,
            lambda: (*warning_blocks("Warnings", warnings), Paragraph(f"Saved to {file}.")),
            lambda: {"file": clean(file), **notice_fields(cluster.state.notices)},
        )
    return 0
