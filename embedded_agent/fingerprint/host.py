"""The host and architecture fingerprinters."""

import platform
import re
import socket

from embedded_agent.fingerprint.protocol import Request, Response
from embedded_agent.fingerprint.sysroot import Sysroot

# Constraints use Go's names.
_GO_ARCHITECTURES = {
    "x86_64": "amd64",
    "aarch64": "arm64",
    "armv6l": "arm",
    "armv7l": "arm",
    "i386": "386",
    "i686": "386",
    "x86": "386",
    "loongarch64": "loong64",
}


def fingerprint(request: Request) -> Response:
    root = request.root
    captured = None if root.live else root.text("proc/sys/kernel/hostname")
    hostname = (captured or socket.gethostname())[:253]
    kernel = platform.system().lower() if root.live else "linux"
    release = platform.release() if root.live else root.text("proc/sys/kernel/osrelease")
    system, version = _distribution(root) if kernel == "linux" else (kernel, _version())
    return Response(
        attributes={
            "unique.hostname": hostname,
            "kernel.name": kernel,
            "kernel.version": release or None,
            "os.name": system or None,
            "os.version": version or None,
        },
        resources={"name": request.config.name or hostname},
    )


def fingerprint_architecture(request: Request) -> Response:
    machine = platform.machine().lower() if request.root.live else request.processor.machine
    attributes = {"cpu.arch": _GO_ARCHITECTURES.get(machine, machine), "kernel.arch": machine}
    return Response(bool(machine), {**attributes})


def _distribution(root: Sysroot) -> tuple[str, str]:
    text = root.text("etc/os-release") or ""
    fields = dict(re.findall(r"""^(\w+)=["']?([^"'\r\n]*)""", text, re.MULTILINE))
    return fields.get("ID", ""), fields.get("VERSION_ID", "")


def _version() -> str:
    return platform.mac_ver()[0] or platform.version()
