"""A step that went wrong, kept in a folder so that it can be previewed again with no server."""

import json
import pickle
from types import SimpleNamespace

from console.clusters.snapshot import SnapshotCluster, write_snapshot


def save(folder, lab, cluster, draft, before, real):
    folder.mkdir(parents=True, exist_ok=True)
    for name, state in (("before", before), ("after", real)):
        view = SimpleNamespace(state=state, identity=cluster.identity, freshness=cluster.freshness)
        write_snapshot(str(folder / f"{name}.snap"), view)
    (folder / "draft.pickle").write_bytes(pickle.dumps(draft))
    since = {
        table: [
            each for each in lab.api("GET", f"/v1/{table}") if each["ModifyIndex"] > before.index
        ]
        for table in ("evaluations", "allocations")
    }
    (folder / "nomad.json").write_text(json.dumps(since, indent=1))


def load(folder):
    """The draft, the state that it was previewed on, and the state that Nomad ended at."""
    before, real = (SnapshotCluster(str(folder / f"{n}.snap")).load() for n in ("before", "after"))
    return pickle.loads((folder / "draft.pickle").read_bytes()), before, real
