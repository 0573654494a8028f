"""A step that went wrong, kept in a folder so that it can be previewed again with no server."""

import json
import pickle

from console.clusters.local import LocalCluster
from console.clusters.protocol import Identity
from console.clusters.snapshot import SnapshotCluster, write_snapshot


def save(folder, draft, before, real):
    folder.mkdir(parents=True, exist_ok=True)
    for name, state in (("before", before), ("after", real)):
        cluster = LocalCluster(Identity("nomad", folder.name))
        cluster.state = state
        write_snapshot(str(folder / f"{name}.snap"), cluster)
    (folder / "draft.pickle").write_bytes(pickle.dumps(draft))


def save_activity(folder, lab, index):
    """The evaluations and allocations that have changed since, which show what Nomad did."""
    since = {
        table: [each for each in lab.api("GET", f"/v1/{table}") if each["ModifyIndex"] > index]
        for table in ("evaluations", "allocations")
    }
    (folder / "nomad.json").write_text(json.dumps(since, indent=1))


def load(folder):
    """The draft, the state that it was previewed on, and the state that Nomad ended at."""
    before, real = (SnapshotCluster(str(folder / f"{n}.snap")).load() for n in ("before", "after"))
    return pickle.loads((folder / "draft.pickle").read_bytes()), before, real
