"""Networks and devices on one line, for the editor and for `--set`.

bridge http=8080:80 metrics@private +mbits=20 +dns=10.0.0.1; host admin
nvidia/gpu=2 where ${device.attr.memory} >= '4 GiB' prefer ${device.model} = A100 50; fpga
"""

import re
import shlex
from collections.abc import Iterable, Iterator
from itertools import groupby, islice

from msgspec import structs

from embedded_agent.jobspec.units import COUNT, parse_amount
from embedded_agent.model.errors import NomadtuiError, near_miss
from embedded_agent.model.resources import Affinity, Constraint, Dns, Network, Port, RequestedDevice

NOTHING = "-"
NETWORKS_HINT = "MODE LABEL[=STATIC][:TO][@NETWORK] +mbits=N +dns=IP, as in bridge http=80:8080"
DEVICES_HINT = "NAME=COUNT [where ATTRIBUTE OP VALUE] [prefer ATTRIBUTE OP VALUE WEIGHT]; ..."
_MAX_LENGTH = 100_000
_PORT = re.compile(r"([^=:@!]+)(?:=([0-9]{1,9}))?(?::(-?[0-9]{1,9}))?(?:@([^!]+))?(!?)")
_TEXT_SETTINGS = ("device", "cidr", "ip")
_DNS_SETTINGS = {"dns": "servers", "search": "searches", "options": "options"}
_SETTINGS = ("mbits", *_TEXT_SETTINGS, *_DNS_SETTINGS)


def _entries(text: str) -> Iterator[list[str]]:
    if len(text) > _MAX_LENGTH:
        raise NomadtuiError(f"that is past the limit of {_MAX_LENGTH:,} characters")
    lexer = shlex.shlex(text, posix=True, punctuation_chars=";")
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""
    try:
        words = list(lexer)
    except ValueError:
        raise NomadtuiError("a quote is not closed") from None
    if words != [NOTHING]:
        for is_separator, entry in groupby(words, lambda word: word == ";"):
            if not is_separator:
                yield list(entry)


def _line(entries: Iterable[Iterable[str]]) -> str:
    def quoted(word: str) -> str:
        return word if re.fullmatch(r"""[^\s'";]+""", word) else shlex.quote(word)

    return "; ".join(" ".join(map(quoted, words)) for words in entries) or NOTHING


def parse_networks(text: str) -> tuple[Network, ...]:
    return tuple(map(_network, _entries(text)))


def _network(words: list[str]) -> Network:
    has_mode = words[0] in ("host", "bridge", "none") or words[0].startswith("cni/")
    network, ports = Network(), []
    if has_mode:
        network, words = Network(words[0]), words[1:]
    for word in words:
        if word.startswith("+"):
            name, _, value = word[1:].partition("=")
            network = _with_setting(network, name, value)
        elif match := _PORT.fullmatch(word):
            label, static, to, host_network, shared = match.groups("")
            numbers = int(static or 0), int(to or 0)
            ports.append(Port(label, *numbers, host_network or "default", bool(shared)))
        else:
            raise NomadtuiError(f'"{word}" is not a port such as http, http=80 or http=80:8080')
    return structs.replace(
        network,
        static_ports=tuple(port for port in ports if port.value),
        dynamic_ports=tuple(port for port in ports if not port.value),
    )


def _with_setting(network: Network, name: str, value: str) -> Network:
    if name == "mbits":
        return structs.replace(network, mbits=parse_amount(value, COUNT))
    if name in _TEXT_SETTINGS:
        return structs.replace(network, **{name: value})
    if name in _DNS_SETTINGS:
        listed = {_DNS_SETTINGS[name]: tuple(filter(None, value.split(",")))}
        dns = structs.replace(network.dns or Dns(), **listed)
        return structs.replace(network, dns=dns)
    hint = near_miss(name, _SETTINGS) or f"; there are {', '.join(_SETTINGS)}"
    raise NomadtuiError(f'a network has no setting "{name}"{hint}')


def show_networks(networks: Iterable[Network]) -> str:
    return _line(map(_network_words, networks))


def _network_words(network: Network) -> Iterator[str]:
    yield network.mode
    for port in (*network.static_ports, *network.dynamic_ports):
        elsewhere = port.host_network if port.host_network != "default" else ""
        parts = (("=", port.value), (":", port.to), ("@", elsewhere))
        marked = "".join(f"{mark}{part}" for mark, part in parts if part)
        yield f"{port.label}{marked}!" if port.ignore_collision else f"{port.label}{marked}"
    if network.mbits != Network().mbits:
        yield f"+mbits={network.mbits}"
    yield from (f"+{name}={text}" for name in _TEXT_SETTINGS if (text := getattr(network, name)))
    if network.dns:
        listed = {name: getattr(network.dns, key) for name, key in _DNS_SETTINGS.items()}
        given = [f"+{name}={','.join(each)}" for name, each in listed.items() if each]
        yield from given or ["+dns="]


def parse_devices(text: str) -> tuple[RequestedDevice, ...]:
    """A number alone counts GPUs, and a count of 0 asks for none."""
    devices = map(_device, _entries(f"gpu={text}" if text.strip().isdigit() else text))
    return tuple(device for device in devices if device.count)


def _device(words: list[str]) -> RequestedDevice:
    rest = iter(words)
    name, has_count, count = next(rest).partition("=")
    constraints, affinities = [], []
    for keyword in rest:
        terms = list(islice(rest, 4 if keyword == "prefer" else 3))
        if keyword == "where" and len(terms) == 3:
            constraints.append(Constraint(*terms))
        elif keyword == "prefer" and len(terms) == 4:
            affinities.append(Affinity(terms[0], terms[1], terms[2], parse_amount(terms[3], COUNT)))
        else:
            raise NomadtuiError(f"expected {DEVICES_HINT}")
    number = parse_amount(count, COUNT) if has_count else 1
    if number < 0:
        raise NomadtuiError("a count of devices cannot be below 0")
    return RequestedDevice(name, number, tuple(constraints), tuple(affinities))


def show_devices(devices: Iterable[RequestedDevice]) -> str:
    return _line(map(_device_words, devices))


def _device_words(device: RequestedDevice) -> Iterator[str]:
    yield f"{device.name}={device.count}"
    for rule in device.constraints:
        yield from ("where", rule.left, rule.operator, rule.right)
    for rule in device.affinities:
        yield from ("prefer", rule.left, rule.operator, rule.right, str(rule.weight))
