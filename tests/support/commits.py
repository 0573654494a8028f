"""Committing in tests."""

from console.committing.review import Reviewed
from console.committing.service import Commit


def commit(cluster, draft, plan):
    """Through the service, whatever the plan's risk, and without asking for Nomad's own plan."""
    return Commit(cluster, Reviewed(draft, plan), force=True).run()
