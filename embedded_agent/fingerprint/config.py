"""A Nomad client config: the settings that shape a node, merged from files as Nomad merges them."""

import difflib
import ipaddress
import os
import re
from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct, structs

from embedded_agent.hcl.reader import Section, read_plain
from embedded_agent.hcl.source import read_text
from embedded_agent.model import cpuset
from embedded_agent.model.cpuset import CoreSet
from embedded_agent.model.errors import InputError, near_miss
from embedded_agent.model.node import HostVolume

MOST_ENTRIES = 1000  # of one block, and blocks of one name


class HostNetwork(Struct, frozen=True):
    name: str
    cidr: str = ""
    interface: str = ""
    reserved_ports: str = ""


class ClientConfig(Struct, frozen=True):
    """Fields bear Nomad's names. As there, zero or empty means not set."""

    name: str = ""
    datacenter: str = "dc1"
    data_dir: str = ""
    alloc_dir: str = ""
    node_class: str = ""
    node_pool: str = "default"
    node_max_allocs: int = 0
    cpu_total_compute: int = 0
    memory_total_mb: int = 0
    disk_total_mb: int = 0
    reservable_cores: CoreSet = 0
    network_interface: str = ""
    network_speed: int = 0
    min_dynamic_port: int = 20000
    max_dynamic_port: int = 32000
    reserved_cpu: int = 0
    reserved_memory: int = 0
    reserved_disk: int = 0
    reserved_cores: CoreSet = 0
    reserved_ports: str = ""
    meta: dict[str, str] = {}
    host_volumes: dict[str, HostVolume] = {}
    host_networks: tuple[HostNetwork, ...] = ()
    places: dict[str, tuple[str, int]] = {}  # the file and line of each setting in force
    warnings: tuple[str, ...] = ()

    def about(self, setting: str, what: str) -> str:
        """A sentence on a setting, led by its place."""
        place = "{}:{}: ".format(*self.places[setting]) if setting in self.places else ""
        return f"{place}`{setting}` {what}"


def _text(value: object) -> str:
    if isinstance(value, list | dict):
        raise ValueError("must be one string in quotes")
    return str(value).lower() if isinstance(value, bool) else str(value)


def _amount(value: object) -> int:
    if not re.fullmatch("[0-9]{1,12}", str(value)):
        raise ValueError(f"must be a whole number, 0 or more, with no unit, not {value!r:.40}")
    return int(str(value))


def _ranges(value: object) -> CoreSet:
    try:
        return cpuset.parse(_text(value))
    except ValueError as error:
        raise ValueError(f'must be a string such as "0-3,8": {error}') from None


def _ports(value: object) -> str:
    _ranges(value)
    return ",".join(filter(None, "".join(_text(value).split()).split(",")))


def _port(value: object) -> int:
    if _amount(value) > cpuset.HIGHEST_ID:
        raise ValueError(f"must be a port, up to {cpuset.HIGHEST_ID}")
    return _amount(value)


def _flag(value: object) -> bool:
    if _text(value) not in ("true", "false"):
        raise ValueError("must be true or false")
    return _text(value) == "true"


def _cidr(value: object) -> str:
    try:
        return str(ipaddress.ip_network(_text(value), strict=False)) if value else ""
    except ValueError:
        raise ValueError('must be a range of addresses such as "10.0.0.0/8"') from None


Readers = dict[str, Callable[[object], Any]]
_AGENT: Readers = {"name": _text, "datacenter": _text, "data_dir": _text}
_CLIENT: Readers = {
    **dict.fromkeys(("alloc_dir", "node_class", "node_pool", "network_interface"), _text),
    **dict.fromkeys(("cpu_total_compute", "memory_total_mb", "disk_total_mb"), _amount),
    **dict.fromkeys(("node_max_allocs", "network_speed"), _amount),
    **dict.fromkeys(("min_dynamic_port", "max_dynamic_port"), _port),
    "reservable_cores": _ranges,
}
_RESERVED: Readers = {
    **dict.fromkeys(("cpu", "memory", "disk"), _amount),
    "cores": _ranges,
    "reserved_ports": _ports,
}
_VOLUME: Readers = {"path": _text, "read_only": _flag}
_NETWORK: Readers = {"cidr": _cidr, "interface": _text, "reserved_ports": _ports}
_CLIENT_KEYS = {*_CLIENT, "reserved", "meta", "host_volume", "host_network"}


def read_config(paths: Sequence[str] = ()) -> ClientConfig:
    """Each path is a file or a folder. A later value wins, unless it is zero or empty."""
    merged = _Merged()
    for path in paths:
        for file in _files_in(path) if os.path.isdir(path) else [path]:
            merged.add_file(file)
    config = ClientConfig(**merged.values, places=merged.places, warnings=tuple(merged.warnings))
    if config.min_dynamic_port > config.max_dynamic_port:
        place = merged.places.get("min_dynamic_port") or merged.places["max_dynamic_port"]
        ports = f"{config.min_dynamic_port} is above `max_dynamic_port` {config.max_dynamic_port}"
        raise InputError(f"`min_dynamic_port` {ports}", *place)
    if paths and not merged.has_client:
        warning = f"{', '.join(paths)}: no `client` block was found"
        return structs.replace(config, warnings=(*config.warnings, warning))
    return config


def _files_in(folder: str) -> list[str]:
    try:
        names = sorted(os.listdir(folder))
    except OSError as error:
        raise InputError(f"cannot be listed: {error.strerror}", folder) from error
    wanted = (name for name in names if name.endswith((".hcl", ".json")))
    paths = (os.path.join(folder, name) for name in wanted if not name.startswith(".#"))  # Emacs's
    return [path for path in paths if not os.path.isdir(path)]


class _Merged:
    """The settings of the files that have been read so far."""

    def __init__(self) -> None:
        self.values: dict[str, Any] = {"meta": {}, "host_volumes": {}, "host_networks": ()}
        self.places: dict[str, tuple[str, int]] = {}
        self.warnings: list[str] = []
        self.has_client = False

    def add_file(self, path: str) -> None:
        agent = read_plain(read_text(path), path)
        _limit(agent, len(agent.values), "")
        if key := min(agent.values.keys() & _CLIENT_KEYS, default=""):
            raise agent.error(f"`{key}` belongs inside the `client` block", key)
        self._take(agent, _AGENT)
        self._warn_of_typos(agent, {*_AGENT, "client"})
        for client in _blocks(agent, "client"):
            self.has_client = True
            self._add_client(client)

    def _add_client(self, client: Section) -> None:
        self._take(client, _CLIENT)
        self._warn_of_typos(client, _CLIENT_KEYS)
        for reserved in _blocks(client, "reserved"):
            _refuse_others(reserved, _RESERVED, "reserved")
            self._take(reserved, _RESERVED, "reserved")
        for meta in _blocks(client, "meta"):
            self.values["meta"] |= _read(meta, dict.fromkeys(meta.values, _text))
        for name, volume in _labelled(client, "host_volume"):
            self.values["host_volumes"][name] = HostVolume(**_read(volume, _VOLUME))
        for name, network in _labelled(client, "host_network"):
            self.values["host_networks"] += (HostNetwork(name, **_read(network, _NETWORK)),)
            self.places[f"host_network.{name}"] = _place(network, "")

    def _take(self, section: Section, readers: Readers, block: str = "") -> None:
        for key, value in _read(section, readers).items():
            if value:
                self.values[f"{block}_{key.removeprefix('reserved_')}" if block else key] = value
                self.places[f"{block}.{key}" if block else key] = _place(section, key)

    def _warn_of_typos(self, section: Section, known: set[str]) -> None:
        """Nomad's other settings are many and change with its version, so they are let through."""
        for key in section.values:
            if key not in known and (meant := difflib.get_close_matches(key, known, 1, 0.85)):
                what = f'`{key}` is not a setting, and is ignored; did you mean "{meant[0]}"?'
                self.warnings.append(str(section.error(what, key)).partition("\n")[0])


def _read(section: Section, readers: Readers) -> dict[str, Any]:
    found = {}
    for key, read in readers.items():
        if section.values.get(key) is not None:
            try:
                found[key] = read(section.values[key])
            except ValueError as error:
                raise section.error(f"`{key}` {error}", key) from None
    return found


def _blocks(section: Section, name: str) -> list[Section]:
    blocks = section.sections(name)
    if not blocks and section.values.get(name) not in (None, []):
        raise section.error(f"`{name}` must be a block", name)
    _limit(section, max([len(blocks), *(len(block.values) for block in blocks)]), name)
    return blocks


def _limit(section: Section, count: int, key: str) -> None:
    if count > MOST_ENTRIES:
        raise section.error(f"there are {count:,} entries here; the limit is {MOST_ENTRIES:,}", key)


def _labelled(section: Section, kind: str) -> list[tuple[str, Section]]:
    found = []
    for labels in _blocks(section, kind):
        for label in labels.values:
            if not (blocks := labels.sections(label)):
                raise labels.error(f'`{kind}` needs a name, as in {kind} "name" {{ ... }}', label)
            found += [(label, block) for block in blocks]
    return found


def _refuse_others(section: Section, readers: Readers, block: str) -> None:
    for key in section.values:
        if key not in readers:
            raise section.error(f"`{block}` has no setting `{key}`{near_miss(key, readers)}", key)


def _place(section: Section, key: str) -> tuple[str, int]:
    where = section.error("", key)
    return where.path, where.line
