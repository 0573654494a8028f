"""Prometheus's query API. It is sent its own credentials only, and never Nomad's."""

import logging
import os
import re
import ssl
import time
from contextlib import suppress
from urllib.parse import unquote, urlencode, urlsplit

import httpcore
import msgspec
from msgspec import Struct, field, structs

from console.clusters.nomad.connection import Connection, origin_of
from console.clusters.nomad.failures import causes
from console.clusters.nomad.proxies import Proxies
from console.contact import PrometheusContact
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.text import clean

TIMEOUTS_S = {"connect": 10, "write": 30, "read": 150}  # Prometheus gives up at 120 by default
LARGEST_ANSWER = 512 << 20  # 1,000 tasks take about 4 MiB
LONGEST_QUOTE = 300
_BROKEN = httpcore.NetworkError, httpcore.TimeoutException, httpcore.ProtocolError
_BEFORE_SENDING = httpcore.ConnectError, httpcore.ConnectTimeout, httpcore.ProxyError

log = logging.getLogger(__name__)


class Series(Struct, frozen=True, gc=False):
    """An instant query gives `value`, and a range query `values`. Each is a time and a number."""

    metric: dict[str, str]
    value: tuple[float, float] = (0, 0)
    values: list[tuple[float, float]] = []


class _Data(Struct, frozen=True):
    result: list[Series]


class _Answer(Struct, frozen=True):
    status: str
    data: _Data | None = None
    error: str = ""
    warnings: list[str] | None = None  # as when one of the stores behind it did not answer
    is_partial: bool = field(default=False, name="isPartial")  # VictoriaMetrics' word for that


class Client:
    def __init__(self, contact: PrometheusContact) -> None:
        _require_valid(contact)
        self._contact = contact
        same = {name: value for name, value in structs.asdict(contact).items() if name != "labels"}
        same |= {"token": "", "proxies": Proxies.from_environment(os.environ)}
        self._connection = Connection(**same)  # for the address, the login, TLS and proxies
        self.address = self._connection.base_url
        self._tls = self._connection.tls_context()
        self._headers = self._connection.headers() | {
            "Host": urlsplit(self.address).netloc,
            "Content-Type": "application/x-www-form-urlencoded",
        }
        if token := contact.token.strip():
            self._headers["Authorization"] = f"Bearer {token}"

    def at(self, query: str, time_s: int) -> list[Series]:
        return self._ask("query", query=query, time=time_s)

    def over(self, query: str, start_s: int, end_s: int, step_s: int) -> list[Series]:
        return self._ask("query_range", query=query, start=start_s, end=end_s, step=step_s)

    def _ask(self, path: str, **form: object) -> list[Series]:
        began = time.monotonic()
        try:
            status, body = self._post(f"{self.address}/api/v1/{path}", urlencode(form).encode())
        except _BEFORE_SENDING + _BROKEN as error:
            raise self._failure(_cause_of(error)) from None
        log.debug("prometheus %s: %d in %.2f s", path, status, time.monotonic() - began)
        try:
            # Not strict, because numbers come as text, NaN among them. msgspec knows no +Inf.
            body = body.replace(b'"+Inf"]', b'"Inf"]')
            answer = msgspec.json.decode(body, type=_Answer, strict=False)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            answer = None
        if status in (401, 403) or answer is None:
            raise self._failure(self._meaning_of(status, body))
        if answer.status != "success" or answer.data is None:
            raise self._failure(f"refused a query ({status}): {self._quoted(answer.error)}")
        if answer.warnings or answer.is_partial:
            why = self._quoted("; ".join(answer.warnings or ["some of its stores did not answer"]))
            raise self._failure(f"gave only a partial answer, which could hide a peak: {why}")
        return answer.data.result

    def _post(self, url: str, form: bytes) -> tuple[int, bytes]:
        """httpcore follows no redirect, so a request goes nowhere but to the address."""
        proxy = None
        if via := self._connection.proxy:
            headers = [*self._connection.proxy_headers().items()]
            proxy = httpcore.Proxy(origin_of(via), headers=headers)
        with (
            httpcore.ConnectionPool(self._tls, proxy) as pool,
            pool.stream(
                "POST",
                url,
                headers=[*self._headers.items()],
                content=form,
                extensions={"timeout": TIMEOUTS_S},
            ) as response,
        ):
            body = bytearray()
            for chunk in response.iter_stream():
                body += chunk
                if len(body) > LARGEST_ANSWER:
                    raise self._failure(f"sent over {LARGEST_ANSWER >> 20} MiB; name fewer jobs")
            return response.status, bytes(body)

    def _failure(self, what: str) -> NomadtuiError:
        return NomadtuiError(f"the Prometheus at {self.address} {what}")

    def _meaning_of(self, status: int, body: bytes) -> str:
        """The body is never quoted, as a gateway's page may repeat the request."""
        if status in (401, 403) and "Authorization" in self._headers:
            return f"does not accept these credentials ({status})"
        if status in (401, 403):
            return (
                f"wants credentials ({status}): pass --prometheus-auth or --prometheus-token, "
                "or set them beside its address in the context"
            )
        if 300 <= status < 400:
            return f"answered with a redirect ({status}), which is never followed; use its target"
        if status == 400 and b"HTTPS" in body:
            return "speaks TLS: write https:// in its address"
        if status == 429 or status >= 500:
            return f"is not able to answer now ({status})"
        if status == 200 and body.lstrip().startswith(b"{"):
            return "gave an answer that is cut short or malformed"
        return f"answered {status} with no query result; is that its address, with any path prefix?"

    def _quoted(self, said: str) -> str:
        login = self._contact.http_auth or unquote(urlsplit(self._contact.address).password or "")
        sent = self._headers.get("Authorization", "").partition(" ")[2]
        for secret in filter(None, (sent, login, login.partition(":")[2])):
            said = said.replace(secret, "[secret]")
        return clean(said[:LONGEST_QUOTE]) or "it gave no reason"


def _require_valid(contact: PrometheusContact) -> None:
    """An address is quoted from its last @ on, since a password may come before that."""
    is_valid = False
    with suppress(ValueError):
        url = urlsplit(contact.address.strip())
        has_place = url.scheme in ("http", "https") and url.hostname and url.port != 0
        is_valid = bool(has_place) and "@" not in url.path + url.query + url.fragment
    if not is_valid:
        shown = clean(contact.address.rpartition("@")[2])
        raise NomadtuiError(f'"{shown}" is not the address of a Prometheus: write http://HOST:9090')
    if contact.token and (contact.http_auth or "@" in url.netloc):
        raise NomadtuiError("Prometheus takes a token or a user and password, and not both")
    if not re.fullmatch("[!-~]*", contact.token.strip()):
        raise NomadtuiError("Prometheus's token holds a space or a character that no token has")
    if bool(contact.client_cert) != bool(contact.client_key):
        raise NomadtuiError("mutual TLS with Prometheus needs both a certificate and its key")


def _cause_of(error: Exception) -> str:
    for cause in causes(error):
        match cause:
            case ssl.SSLCertVerificationError():
                why = cause.verify_message.rstrip(".")
                return f"has a certificate that is not trusted ({why}): see --prometheus-ca-cert"
            case ssl.SSLError(reason=str(why)) if "CERTIFICATE" in why or "UNKNOWN_CA" in why:
                return "wants a client certificate that it trusts: see --prometheus-client-cert"
            case ssl.SSLError(reason="WRONG_VERSION_NUMBER" | "RECORD_LAYER_FAILURE"):
                return "does not speak TLS: write http:// in its address"
            case httpcore.ReadTimeout():
                return "did not answer in time; name fewer jobs, or a shorter --window"
            case httpcore.ConnectTimeout():
                return "cannot be reached: timed out"
            case httpcore.ProxyError():
                return "cannot be reached through the proxy; check HTTPS_PROXY and NO_PROXY"
            case OSError(strerror=str(why)) if isinstance(error, _BEFORE_SENDING):
                return f"cannot be reached: {why.lower()}"
    return "closed the connection before its answer was complete; if it speaks TLS, write https://"
