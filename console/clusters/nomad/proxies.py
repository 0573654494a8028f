"""Which proxy a request goes through, by the variables and rules of the `nomad` CLI."""

from __future__ import annotations

import ipaddress
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import SplitResult, urlsplit

from msgspec import Struct

from embedded_agent.model.errors import NomadtuiError

Address = ipaddress.IPv4Address | ipaddress.IPv6Address


class Proxies(Struct, frozen=True):
    http: str = ""
    https: str = ""
    exempt: str = ""

    def __repr__(self) -> str:
        return "Proxies(...)"  # an address may hold a password

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> Proxies:
        names = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
        return cls(*(environment.get(name) or environment.get(name.lower(), "") for name in names))

    def towards(self, url: SplitResult) -> SplitResult | None:
        given = {"http": self.http, "https": self.https}.get(url.scheme, "").strip()
        if not given or self._is_exempt(url):
            return None
        with suppress(ValueError):
            proxy = urlsplit(given if "://" in given else f"http://{given}")
            if proxy.scheme in ("http", "https") and proxy.hostname and proxy.port != 0:
                return proxy
        raise NomadtuiError(
            f"{url.scheme.upper()}_PROXY must be http://HOST:PORT or https://HOST:PORT; "
            f"mend it, or add {url.hostname} to NO_PROXY"
        )

    def _is_exempt(self, url: SplitResult) -> bool:
        """Python's rules lack loopback, networks and wildcards, and count `a.b` as in `.a.b`."""
        # urllib.request is slow to import, and only a request with a proxy needs it.
        from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

        host, address = url.hostname or "", _address(url.hostname or "")
        entries = [each.strip().lower() for each in self.exempt.split(",")]
        if host == "localhost" or "*" in entries:
            return True
        if address and (address.is_loopback or any(_holds(each, address) for each in entries)):
            return True
        names = [each.removeprefix("*") for each in entries]
        names = [each for each in names if each.partition(":")[0] != f".{host}"]
        port = url.port or (443 if url.scheme == "https" else 80)
        place = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        return bool(proxy_bypass_environment(place, {"no": ",".join(names)}))


def _address(host: str) -> Address | None:
    with suppress(ValueError):
        return ipaddress.ip_address(host)
    return None


def _holds(network: str, address: Address) -> bool:
    with suppress(ValueError):
        return address in ipaddress.ip_network(network, strict=False)
    return False
