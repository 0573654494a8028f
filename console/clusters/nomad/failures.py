"""What can go wrong between us and a server, each with its cause and its cure."""

import re
import ssl
from collections.abc import Iterator

from console.clusters.nomad import backoff
from console.clusters.protocol import Unsupported
from embedded_agent.model.errors import NomadtuiError
from embedded_agent.model.text import clean_lines

LONGEST_QUOTE = 2000
_CLIENT_CERTIFICATE = (
    "pass --client-cert and --client-key (NOMAD_CLIENT_CERT, NOMAD_CLIENT_KEY), signed by its CA"
)
_REGISTRATION_DISABLED = "Job registration, dispatch, and scale are disabled"
_TOO_MANY_CONNECTIONS = "too many concurrent connections"
_DENIALS = ("Permission denied", "ACL token expired", "ACL token not found", "ACL token is invalid")
_NOMADS_403 = re.compile(r"rpc error: |.*\bPermission denied: ")
_NAME_MISMATCHES = (62, 64)  # OpenSSL's codes for a host name and an IP address


class Unreachable(NomadtuiError):
    """The request was not carried out."""


class TooManyRequests(NomadtuiError):
    """A 429. Its sender may say how long to wait."""

    asked_s = 0.0  # by Retry-After

    @property
    def retry_after_s(self) -> float:
        """For a write, whose sender does its own waiting."""
        return min(self.asked_s, backoff.PATIENCE_S) or 0.5


class Throttled(TooManyRequests, Unreachable):
    """Nomad turned the request away for now, before reading it."""


class NoAnswer(NomadtuiError):
    """The request may or may not have been carried out."""


class TurnedAway(TooManyRequests, NoAnswer):
    """A gateway's 429. Unlike Nomad's own, it may come after the request was passed on."""


class Refused(NomadtuiError):
    """Nomad's own answer to a request that it would not carry out."""


class ServerError(Refused):
    """Nomad answers 500 both to an invalid request and when it is in trouble."""


class NoLeader(ServerError):
    """The servers have no leader, so they take no write and vouch for no read."""


class IndexMismatch(Refused):
    """A variable is not at the index that a write named, or is locked."""


class NotFound(Refused):
    pass


class NotNomad(NomadtuiError):
    """Whatever answered does not know the path."""


class Denied(Unsupported):
    """The token lacks a capability."""


class BadToken(Denied):
    """There is no such token, or no longer."""


class Barred(Unsupported):
    """A gateway's own 403. Nomad has not seen the request, so the token is not at fault."""


def no_leader(address: str) -> NoLeader:
    return NoLeader(f"the servers of {address} have no leader, so nothing can be changed")


def bad_token(address: str) -> BadToken:
    return BadToken(
        f"{address} does not accept the ACL token: it has expired, was revoked or is another "
        "cluster's; get a new one (nomad login) and pass it in NOMAD_TOKEN or --token"
    )


def denied(address: str, needs: str, has_token: bool) -> Denied:
    if not has_token:
        having = f" with {needs}" if needs else ""
        return Denied(f"{address} needs an ACL token{having}: set NOMAD_TOKEN or pass --token")
    return Denied(
        f"permission denied: the ACL token lacks {needs or 'a capability that this needs'}; "
        "add it to one of the token's policies, or use another token"
    )


def of_transport(error: Exception, address: str, sent: bool) -> NomadtuiError:
    """`sent` is whether the connection had been made."""
    for cause in causes(error):
        match cause:
            case ssl.SSLCertVerificationError():
                return Unreachable(_bad_certificate(cause, address))
            case ssl.SSLError(reason=str(why)) if "CERTIFICATE" in why or "UNKNOWN_CA" in why:
                return Unreachable(
                    f"{address} wants a client certificate that it trusts: {_CLIENT_CERTIFICATE}"
                )
            case ssl.SSLError(reason="WRONG_VERSION_NUMBER" | "RECORD_LAYER_FAILURE") if not sent:
                return Unreachable(f"{address} does not speak TLS: write http:// in the address")
            case ConnectionRefusedError():
                return Unreachable(
                    f"{address} refused the connection: check that Nomad is running there, "
                    "and that NOMAD_ADDR or --address has its HTTP port (usually 4646)"
                )
    reason = next((text for cause in causes(error) if (text := _reason(cause))), "it was closed")
    if not sent:
        return Unreachable(f"cannot connect to {address}: {reason}; check the address and network")
    hint = f"; if it wants mutual TLS, {_CLIENT_CERTIFICATE}" if address[:6] == "https:" else ""
    hint = "" if reason == "timed out" else hint
    return NoAnswer(f"the connection to {address} gave no complete answer: {reason}{hint}")


def of_proxy(reason: str, proxy: str, address: str) -> Unreachable:
    return Unreachable(
        f"cannot reach {address} through the proxy {proxy}: {clean_lines(reason[:LONGEST_QUOTE])}; "
        "check HTTP_PROXY, HTTPS_PROXY and NO_PROXY"
    )


def is_denial(status: int, body: str) -> bool:
    """Some versions answer 500 to a malformed token, and to a stream that they deny."""
    if status == 409 or _is_page(body) or _REGISTRATION_DISABLED in body:
        return False
    if "acl token lookup failed" in body or body.strip().endswith(_DENIALS):
        return True
    return status == 403 and bool(_NOMADS_403.match(body))


def of_status(status: int, body: str, address: str) -> NomadtuiError:
    """For all but a denial, which takes another request to explain."""
    is_page = _is_page(body)
    said = "a web page" if is_page else clean_lines(body.strip()[:LONGEST_QUOTE]) or "no message"
    if status == 409:  # its body is the variable, values and all
        return IndexMismatch("Nomad answered 409: the variable has changed, or is locked")
    if 300 <= status < 400:
        return NomadtuiError(
            f"{address} answered with a redirect ({status}), which is never followed as it could "
            "give the token away; use the address of Nomad itself"
        )
    if status == 400 and "HTTP request to an HTTPS server" in body:
        return Unreachable(f"{address} speaks TLS: write https:// in the address")
    if status == 401:
        return Unreachable(
            f"{address} wants a valid user and password: pass --http-auth or set NOMAD_HTTP_AUTH"
        )
    if _REGISTRATION_DISABLED in body:
        return Refused(
            f"{_REGISTRATION_DISABLED} on this cluster, as its scheduler configuration sets "
            "RejectJobRegistration; an operator lifts that with `nomad operator scheduler "
            "set-config -reject-job-registration=false`"
        )
    if status == 403:
        quoted = said if is_page else f'"{said}"'
        return Barred(
            f"a gateway in front of {address}, and not Nomad, refused the request (403) with "
            f"{quoted}; it is the gateway's rules or login that must allow it"
        )
    if status == 407:
        return Unreachable(f"the proxy on the way to {address} wants a valid user and password")
    if body.strip().endswith("No cluster leader"):
        return no_leader(address)
    if status == 429 and _TOO_MANY_CONNECTIONS not in body:
        return TurnedAway(f"a proxy in front of {address} limits requests (429), and said {said}")
    if status == 429:
        return Throttled(
            f"{address} has too many requests or connections from this host (429); close other "
            "clients, or raise the server's limits.http_max_conns_per_client"
        )
    if status == 408 or status > 501 or (status >= 500 and is_page):
        return NoAnswer(f"a proxy in front of {address} answered {status} with {said}")
    if is_page or body.startswith("404 page not found"):
        return NotNomad(f"{address} answered {status} with {said}; is that Nomad's address?")
    if status == 404:
        return NotFound(said)
    return (ServerError if status >= 500 else Refused)(f"Nomad answered {status}: {said}")


def _is_page(body: str) -> bool:
    return body.lstrip().startswith("<")


def _bad_certificate(error: ssl.SSLCertVerificationError, address: str) -> str:
    cause = error.verify_message.rstrip(".")
    if error.verify_code in _NAME_MISMATCHES:
        cure = "pass --tls-server-name (NOMAD_TLS_SERVER_NAME), usually server.REGION.nomad"
    elif "expired" in cause or "not yet valid" in cause:
        cure = "renew it, or check this host's clock"
    else:
        cure = "pass the cluster's CA with --ca-cert (NOMAD_CACERT)"
    return f"the certificate of {address} is not trusted ({cause}): {cure}"


def _reason(error: BaseException) -> str:
    if isinstance(error, TimeoutError):
        return "timed out"
    return (error.strerror or "").lower() if isinstance(error, OSError) else ""


def causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
