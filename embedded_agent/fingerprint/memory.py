"""The memory fingerprinter."""

import os

import psutil

from embedded_agent.fingerprint.protocol import Request, Response
from embedded_agent.fingerprint.sysroot import memory_kib


def fingerprint(request: Request) -> Response:
    config = request.config
    total_bytes = config.memory_total_mb << 20 or _total_bytes(request)
    if not total_bytes:
        return Response(False, problems=["no memory was found; set `memory_total_mb`"])
    total_mb, reserved_mb = total_bytes >> 20, config.reserved_memory
    response = Response(
        attributes={"memory.totalbytes": str(total_bytes)},
        resources={"memory_mb": total_mb, "reserved_memory_mb": min(reserved_mb, total_mb)},
    )
    if reserved_mb >= total_mb:
        response.problems.append(
            config.about("reserved.memory", f"leaves nothing of this host's {total_mb} MB")
        )
    return response


def _total_bytes(request: Request) -> int:
    if request.root.live:
        try:
            return psutil.virtual_memory().total
        except OSError:  # on Linux, psutil reads /proc
            return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    kib = request.root.value("proc/meminfo", memory_kib)
    return kib << 10 if kib else sum(request.node.topology.numa_memory_mb.values()) << 20
