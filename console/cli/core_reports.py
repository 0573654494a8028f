"""What `nomadtui cores` prints."""

from collections.abc import Sequence

from console.cli import output
from console.cli.working import working
from console.clusters.protocol import Cluster
from console.clusters.specs import answer_on
from console.reports import cores as reports
from console.reports.cluster import Json, cluster_line, json_head
from console.reports.document import Block, Paragraph, Toned
from console.reports.notices import notice_fields
from console.reports.plan import warning_blocks
from embedded_agent.analysis.pinning import audit
from embedded_agent.analysis.pinning.readings import node_named, read_core, read_cores
from embedded_agent.fingerprint.this_host import ThisHost
from embedded_agent.model.hardware import ignored_record
from embedded_agent.model.node import Node
from embedded_agent.model.notice import Notice, texts
from embedded_agent.model.state import ClusterState

MOST_MAPS = 6  # of a larger fleet, only this host's is drawn
MOST_IN_FULL = 100  # problems, in a report that is for reading; JSON has the remedies of all


class CoreReport:
    """About the whole cluster, one node, or one of its cores."""

    def __init__(
        self,
        cluster: Cluster,
        node_name: str | None,
        core_id: int | None,
        sysroot: str | None,
        output_format: str,
    ) -> None:
        self._cluster, self._format = cluster, output_format
        self._host = None
        if sysroot and cluster.identity.kind == "nomad":
            self._host = ThisHost(cluster.identity.address, sysroot)
        state = self._state = self._with_host(cluster.state)
        state.require_nodes()
        self._nodes = list(state.nodes.values())
        if node_name is not None:
            self._nodes = [node_named(state, node_name)]
        self._core = None if core_id is None else read_core(state, self._nodes[0], core_id)

    def _with_host(self, state: ClusterState) -> ClusterState:
        """A capture stands for this host, in place of the kernel that the cluster has read."""
        if not self._host:
            return state
        return state.derive(nodes=map(self._host.merged_into, state.nodes.values()))

    def show_cores(self) -> None:
        state, nodes = self._state, self._nodes
        notices = [*state.notices, *filter(None, map(ignored_record, nodes))]
        if self._format == "json":
            self._show_json(nodes, notices, {})
            return
        blocks: list[Block] = [
            cluster_line(self._cluster),
            *warning_blocks("Warnings", texts(notices)),
        ]
        drawn = nodes if len(nodes) <= MOST_MAPS else [node for node in nodes if node.scanned]
        if self._core:
            blocks += reports.core_blocks(nodes[0], self._core, read_cores(state, nodes[0]))
            drawn = []
        elif len(nodes) > 1:
            blocks.append(reports.fleet_table([state.usage(node.id) for node in nodes]))
        if len(nodes) > MOST_MAPS:
            blocks.append(Paragraph(Toned("`nomadtui cores NODE` draws a node's map.", "dim")))
        output.show(blocks, self._format)
        if drawn:
            self._draw(drawn)

    def _draw(self, nodes: Sequence[Node]) -> None:
        from console.cli.drawing import show_map  # it imports Textual
        from widgets.core_map.occupancy import Occupancy

        print()
        for node in nodes:
            held = self._state.allocations_on(node.id)
            show_map(Occupancy(node, held, rules=self._state.rules), "owners", self._format)

    def show_problems(self) -> bool:
        """Returns whether there are any."""
        problems = audit.problems(self._state, self._nodes)
        if self._core:
            core = 1 << self._core.id
            problems = [p for p in problems if any(each.cores & core for each in p.allocations)]
        in_full = problems if self._format == "json" else problems[:MOST_IN_FULL]
        with working() as progress:
            findings = answer_on(
                self._cluster,
                lambda state: list(audit.findings(self._with_host(state), in_full, (), progress)),
            )
        notices = [*self._state.notices, *audit.blind_spots(self._state, self._nodes)]
        if self._format == "json":
            affected = {each.node.id: each.node for each in problems}
            nodes = list(affected.values()) if self._nodes[1:] else self._nodes
            self._show_json(
                nodes, notices, {"problems": list(map(reports.finding_fields, findings))}
            )
        else:
            blocks = (
                cluster_line(self._cluster),
                Paragraph(reports.audit_summary(problems, len(self._nodes))),
                *warning_blocks("Warnings", texts(notices)),
                *reports.finding_blocks(findings),
                *reports.further_problems(problems[len(in_full) :]),
            )
            output.show(blocks, self._format)
        return bool(problems)

    def _show_json(self, nodes: Sequence[Node], notices: Sequence[Notice], more: Json) -> None:
        state, core = self._state, self._core
        listed = [
            reports.node_fields(state.usage(node.id), [core] if core else read_cores(state, node))
            for node in nodes
        ]
        output.show_json(
            json_head(self._cluster) | {"nodes": listed} | more | notice_fields(notices)
        )
