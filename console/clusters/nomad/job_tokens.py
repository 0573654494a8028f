"""The Vault and Consul tokens with which a submitter vouches for a job on an older server.

They join a request only as it is sent, so no draft, saved plan or journal ever holds them.
"""

from typing import Any

from console.clusters.nomad.connection import Connection
from embedded_agent.model.job import Spec


def with_job_tokens(path: str, body: Any, connection: Connection) -> Any:
    """The request's body with the Vault and Consul tokens, as the `nomad` CLI sends them.

    A plan takes no Consul token, as its diff would show it.
    """
    vault = {"VaultToken": connection.vault_token} if connection.vault_token else {}
    consul = {"ConsulToken": connection.consul_token} if connection.consul_token else {}
    if not (isinstance(body, dict) and (vault or consul)):
        return body
    if path.endswith("/revert"):
        return body | vault | consul
    if path != "/v1/jobs" and not path.endswith("/plan"):
        return body
    job = body["Job"]
    if _uses_vault(job):
        job = job | vault
    if path == "/v1/jobs":
        job = job | consul
    return body | {"Job": job}


def _uses_vault(job: Spec) -> bool:
    tasks = (task for group in job.get("TaskGroups") or () for task in group.get("Tasks") or ())
    return any(task.get("Vault") is not None for task in tasks)
