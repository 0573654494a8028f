"""`--prometheus` and the flags that go with it."""

import os

from msgspec import Struct, structs

from console.contact import PrometheusContact
from embedded_agent.model.errors import NomadtuiError


class PrometheusFlags(Struct, frozen=True):
    prometheus: str | None = None
    prometheus_auth: str = ""
    prometheus_token: str = ""
    prometheus_ca_cert: str = ""
    prometheus_client_cert: str = ""
    prometheus_client_key: str = ""
    prometheus_labels: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return "PrometheusFlags(...)"  # they may hold credentials

    def contact(self) -> PrometheusContact | None:
        """The Prometheus that the flags name, if any.

        The flags never mix with a context's settings, so no login goes to another address.
        """
        if self.prometheus is None:
            if any(structs.astuple(self)):
                raise NomadtuiError("the --prometheus-* flags need --prometheus URL")
            return None
        if not self.prometheus:
            raise NomadtuiError("--prometheus is empty")
        token, login = self.prometheus_token, self.prometheus_auth
        if not (token or login or "@" in self.prometheus):
            token = os.environ.get("NOMADTUI_PROMETHEUS_TOKEN", "")
            login = os.environ.get("NOMADTUI_PROMETHEUS_AUTH", "")
        return PrometheusContact(
            self.prometheus,
            token,
            login,
            self.prometheus_ca_cert,
            self.prometheus_client_cert,
            self.prometheus_client_key,
            labels=dict(map(_label, self.prometheus_labels)),
        )


def _label(text: str) -> tuple[str, str]:
    name, has_value, value = text.partition("=")
    if not has_value:
        raise NomadtuiError(f"--prometheus-label {text}: expected NAME=VALUE, as in cluster=prod")
    return name, value
