"""`--write`: the edits of `plan --set` or of `rightsize`, put into the job files."""

from __future__ import annotations

import os
import sys
from collections import Counter
from collections.abc import Sequence

from console.cli import output
from console.proposing.repository.gathering import Repository
from console.proposing.repository.sharing import also_moved
from console.reports.document import Block, Diff, Heading, Paragraph
from embedded_agent.jobspec import writeback
from embedded_agent.jobspec.writeback import Choice, Rewrite
from embedded_agent.model.draft import RunJob
from embedded_agent.model.errors import NomadtuiError


def rewrites(
    runs: Sequence[RunJob], repository: Repository, choice: Choice | None
) -> list[Rewrite]:
    found = []
    for run in (each for each in runs if each.edits):
        if run.source is None or run.source.path == "-" or run.source.within:
            raise NomadtuiError(f'--write has no file for the job "{run.job.id}"')
        origins = writeback.origins(run)
        for origin in origins:
            if choice not in origin.choices:
                ways = " or ".join(f"--write-to {each}" for each in origin.choices)
                cure = f"To change it, pass {ways}" if ways else "Change it in an editor"
                raise NomadtuiError(f"{origin.description.rstrip('.')}. {cure}")
        choices = {origin.field: choice for origin in origins if choice}
        rewrite = writeback.rewrite(run, choices)
        others = also_moved(repository, run.source.path, rewrite.files)
        found.append(rewrite._replace(notes=(*rewrite.notes, *others)))
    paths = Counter(os.path.realpath(file.path) for each in found for file in each.files)
    if shared := next((path for path, count in paths.items() if count > 1), ""):
        raise NomadtuiError(f"several jobs would each change {shared}; write one job at a time")
    return found


def save(rewrites: Sequence[Rewrite]) -> None:
    if rewrites:
        writeback.save([file for rewrite in rewrites for file in rewrite.files])


def show(rewrites: Sequence[Rewrite], output_format: str, show_values: bool) -> None:
    """The lines of a job file stay out of the reports that get passed around."""
    stream = sys.stdout if output_format == "text" else sys.stderr
    for rewrite in rewrites:
        blocks: list[Block] = [Paragraph("The file has those values already.")]
        if lines := rewrite.diff(masked=not show_values).expandtabs(4).splitlines():
            blocks = [Heading("Written"), Diff(lines), *map(Paragraph, rewrite.notes)]
        print(file=stream)
        output.show(blocks, stream=stream)
