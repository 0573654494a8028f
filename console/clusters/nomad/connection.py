"""Where a cluster is and how to prove who we are, from the `nomad` CLI's variables or a context."""

from __future__ import annotations

import base64
import os
import re
import ssl
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, quote, unquote, urlsplit

import truststore
from msgspec import structs

from console import __version__
from console.clusters.nomad.proxies import Proxies
from console.contact import Contact
from console.settings import Settings
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.text import clean

VARIABLES = {
    "address": "NOMAD_ADDR",
    "token": "NOMAD_TOKEN",
    "namespace": "NOMAD_NAMESPACE",
    "region": "NOMAD_REGION",
    "http_auth": "NOMAD_HTTP_AUTH",
    "ca_cert": "NOMAD_CACERT",
    "ca_path": "NOMAD_CAPATH",
    "client_cert": "NOMAD_CLIENT_CERT",
    "client_key": "NOMAD_CLIENT_KEY",
    "tls_server_name": "NOMAD_TLS_SERVER_NAME",
    "vault_token": "VAULT_TOKEN",
    "consul_token": "CONSUL_HTTP_TOKEN",
}
USER_AGENT = f"nomadtui/{__version__}"
# There `truststore` would add nothing, and would read the whole store again for each connection.
OPENSSL_READS_SYSTEM_STORE = sys.platform == "linux"
_ADDRESSES = "http://HOST:4646, https://HOST:4646 or unix:///PATH"


class _TlsContext(ssl.SSLContext):
    """Asks for `server_name` if there is one. Through a proxy, httpcore has no option for that."""

    server_name = ""

    def wrap_socket(self, *arguments: Any, **options: Any) -> ssl.SSLSocket:
        return super().wrap_socket(*arguments, **self._named(options))

    def wrap_bio(self, *arguments: Any, **options: Any) -> ssl.SSLObject:
        return super().wrap_bio(*arguments, **self._named(options))

    def _named(self, options: dict[str, Any]) -> dict[str, Any]:
        return options | {"server_hostname": self.server_name} if self.server_name else options


class _SystemTlsContext(_TlsContext, truststore.SSLContext):  # type: ignore[misc]
    """Trusts what the system does: on macOS the keychains, which OpenSSL cannot read."""


class Connection(Contact, frozen=True):
    name: str = ""  # of the context
    colour: str = ""
    proxies: Proxies = Proxies()
    vault_token: str = ""
    consul_token: str = ""

    @classmethod
    def from_environment(cls, environment: Mapping[str, str] = os.environ) -> Connection:
        skip = environment.get("NOMAD_SKIP_VERIFY", "").lower()
        if skip not in ("", "0", "f", "false", "1", "t", "true"):
            raise NomadtuiError("NOMAD_SKIP_VERIFY must be true or false")
        values = {field: environment.get(name, "") for field, name in VARIABLES.items()}
        proxies = Proxies.from_environment(environment)
        return cls(tls_skip_verify=skip in ("1", "t", "true"), proxies=proxies).overridden(**values)

    @classmethod
    def from_context(
        cls, name: str, settings: Settings, environment: Mapping[str, str] = os.environ
    ) -> Connection:
        """A context reads no token's variable unasked, so no cluster's token goes to another."""
        values = settings.nomad_of(name, environment)
        return cls(name=name, proxies=Proxies.from_environment(environment), **values)

    def as_environment(self) -> dict[str, str]:
        """The variables with which the `nomad` CLI reaches the same cluster."""
        values = {name: getattr(self, field) for field, name in VARIABLES.items()}
        values["NOMAD_SKIP_VERIFY"] = "true" if self.tls_skip_verify else ""
        return {name: value.strip() for name, value in values.items() if value}

    def overridden(self, **flags: str | bool | None) -> Connection:
        """An empty flag is unset, so none can lift a context's `read_only`."""
        return structs.replace(self, **{field: value for field, value in flags.items() if value})

    @property
    def unix_socket(self) -> str:
        url = self._url()
        return unquote(url.netloc + url.path) if url.scheme == "unix" else ""

    @property
    def base_url(self) -> str:
        """What paths are appended to. It holds no credentials."""
        url = self._url()
        if url.scheme == "unix":
            return "http://localhost"
        return origin_of(url) + quote(url.path.rstrip("/"), safe="/%")

    @property
    def shown_address(self) -> str:
        return f"unix://{self.unix_socket}" if self.unix_socket else self.base_url

    @property
    def proxy(self) -> SplitResult | None:
        return self.proxies.towards(self._url())

    def without_secrets(self, text: str) -> str:
        """For what a server or a gateway says, which may quote the request."""
        for secret in (self.token, self.vault_token, self.consul_token):
            if secret.strip():
                text = text.replace(secret.strip(), "[token]")
        return text

    def headers(self) -> dict[str, str]:
        headers, url = {"User-Agent": USER_AGENT}, self._url()
        if token := self.token.strip():
            if not re.fullmatch("[!-~]+", token):
                raise NomadtuiError("the ACL token holds a space or a character that no token has")
            headers["X-Nomad-Token"] = token
        if login := self.http_auth or _login_in(url):
            headers["Authorization"] = _basic(login)
        return headers

    def proxy_headers(self) -> dict[str, str]:
        headers = {"User-Agent": USER_AGENT}
        if self.proxy and (login := _login_in(self.proxy)):
            headers["Proxy-Authorization"] = _basic(login)
        return headers

    def tls_context(self) -> ssl.SSLContext | None:
        """None unless the address is https."""
        if self._url().scheme != "https":
            return None
        trusts_the_system = not (self.tls_skip_verify or self.ca_cert or self.ca_path)
        needs_truststore = trusts_the_system and not OPENSSL_READS_SYSTEM_STORE
        kind = _SystemTlsContext if needs_truststore else _TlsContext
        context = kind(ssl.PROTOCOL_TLS_CLIENT)
        context.server_name = self.tls_server_name
        if self.tls_skip_verify:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        elif self.ca_cert or self.ca_path:
            self._trust_own_authorities(context)
        else:
            context.load_default_certs()
        if self.client_cert or self.client_key:
            self._add_client_certificate(context)
        return context

    def _trust_own_authorities(self, context: ssl.SSLContext) -> None:
        # OpenSSL's own reading of a folder wants hashed names. Nomad reads every file in it.
        in_folder = (path for path in sorted(Path(self.ca_path).rglob("*")) if path.is_file())
        files = [Path(self.ca_cert)] if self.ca_cert else list(in_folder)
        if not files:
            raise NomadtuiError(f"there are no CA certificates in the folder {self.ca_path}")
        for file in files:
            try:
                context.load_verify_locations(file)
            except OSError as error:
                cause = "it is not in PEM form" if isinstance(error, ssl.SSLError) else None
                message = f"cannot read the CA certificate {file}: {cause or error.strerror}"
                raise NomadtuiError(message) from None

    def _add_client_certificate(self, context: ssl.SSLContext) -> None:
        if not (self.client_cert and self.client_key):
            raise NomadtuiError("mutual TLS needs both --client-cert and --client-key")
        try:
            # With no password given, OpenSSL would ask for one on the console's terminal.
            context.load_cert_chain(self.client_cert, self.client_key, password="")
        except OSError as error:
            mismatch = "they must be a matching pair in PEM form, with no passphrase"
            cause = mismatch if isinstance(error, ssl.SSLError) else error.strerror
            pair = f"{self.client_cert} and its key {self.client_key}"
            raise NomadtuiError(f"cannot use the client certificate {pair}: {cause}") from None

    def _url(self) -> SplitResult:
        try:
            url = urlsplit(self.address.strip())
            on_network = url.scheme in ("http", "https") and url.hostname and url.port != 0
            if on_network or (url.scheme == "unix" and url.netloc + url.path):
                return url
        except ValueError:
            pass
        shown = self.address.rpartition("@")[2]
        raise NomadtuiError(f'"{shown}" is not the address of a Nomad: write {_ADDRESSES}')


def origin_of(url: SplitResult) -> str:
    """Its scheme, host and port, in ASCII and with no credentials."""
    place = url.netloc.rpartition("@")[2]
    try:
        return f"{url.scheme}://{place.encode('idna').decode()}"
    except UnicodeError:
        raise NomadtuiError(f'"{clean(place)}" is not the name of a host') from None


def _login_in(url: SplitResult) -> str:
    return unquote(url.netloc.rpartition("@")[0])


def _basic(login: str) -> str:
    pair = login if ":" in login else f"{login}:"
    return f"Basic {base64.b64encode(os.fsencode(pair)).decode()}"
