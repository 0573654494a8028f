"""What a job asks for. These decode from Nomad's API form, once its nulls are dropped."""

from typing import Literal

from msgspec import Struct, field

NumaAffinity = Literal["none", "prefer", "require"]

DEFAULT_CPU_MHZ, MINIMUM_CPU_MHZ = 100, 1
DEFAULT_MEMORY_MB, MINIMUM_MEMORY_MB = 300, 10
DEFAULT_DISK_MB = 300


class ApiStruct(Struct, frozen=True, rename="pascal", omit_defaults=True):
    """A value that Nomad's API spells in PascalCase."""


class Constraint(ApiStruct, frozen=True):
    left: str = field(default="", name="LTarget")
    operator: str = field(default="=", name="Operand")
    right: str = field(default="", name="RTarget")

    def __str__(self) -> str:
        return f"{self.left} {self.operator} {self.right}".strip()


class Affinity(Constraint, frozen=True):
    weight: int = 50


class Port(ApiStruct, frozen=True):
    label: str = ""
    value: int = 0
    to: int = 0
    host_network: str = "default"
    ignore_collision: bool = False


class Dns(ApiStruct, frozen=True):
    servers: tuple[str, ...] = ()
    searches: tuple[str, ...] = ()
    options: tuple[str, ...] = ()


class Network(ApiStruct, frozen=True):
    mode: str = "host"
    device: str = ""
    cidr: str = field(default="", name="CIDR")
    ip: str = field(default="", name="IP")
    mbits: int = field(default=10, name="MBits")
    dns: Dns | None = field(default=None, name="DNS")
    static_ports: tuple[Port, ...] = field(default=(), name="ReservedPorts")
    dynamic_ports: tuple[Port, ...] = ()


class TaskNetwork(Network, frozen=True):
    """A task's own block, which is deprecated. Unlike a group's, its `mbits` is enforced."""

    mbits: int = field(default=0, name="MBits")


class RequestedDevice(ApiStruct, frozen=True):
    name: str  # type, vendor/type or vendor/type/model
    count: int = 1
    constraints: tuple[Constraint, ...] = ()
    affinities: tuple[Affinity, ...] = ()


class Numa(ApiStruct, frozen=True):
    affinity: NumaAffinity = "none"
    devices: tuple[str, ...] = ()


class Resources(ApiStruct, frozen=True):
    """A task's request. It has `cpu_mhz` or `cores`, and the other is 0."""

    cpu_mhz: int = field(default=0, name="CPU")
    cores: int = 0
    memory_mb: int = field(default=DEFAULT_MEMORY_MB, name="MemoryMB")
    memory_max_mb: int = field(default=0, name="MemoryMaxMB")
    secrets_mb: int = field(default=0, name="SecretsMB")
    numa: Numa = field(default_factory=Numa, name="NUMA")
    networks: tuple[TaskNetwork, ...] = ()
    devices: tuple[RequestedDevice, ...] = ()
