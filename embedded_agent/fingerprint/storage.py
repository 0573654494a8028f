"""The storage fingerprinter: the size of the file system that allocations would live on."""

import os
from pathlib import Path

import psutil

from embedded_agent.fingerprint.protocol import Request, Response


def fingerprint(request: Request) -> Response:
    config = request.config
    wanted = Path(request.root.folder, (config.alloc_dir or config.data_dir).lstrip("/"))
    # Nomad would create it, on the file system of the nearest folder that exists.
    folder = next(filter(os.path.exists, (wanted, *wanted.parents)))
    try:
        total_bytes = config.disk_total_mb << 20 or psutil.disk_usage(str(folder)).total
    except OSError as error:
        problem = f"cannot measure {folder} ({error.strerror}); set `disk_total_mb`"
        return Response(False, problems=[problem])
    total_mb, reserved_mb = total_bytes >> 20, config.reserved_disk
    response = Response(
        attributes={"unique.storage.bytestotal": str(total_bytes)},
        resources={"disk_mb": total_mb, "reserved_disk_mb": min(reserved_mb, total_mb)},
    )
    if reserved_mb and reserved_mb >= total_mb:
        response.problems.append(
            config.about("reserved.disk", f"leaves nothing of this host's {total_mb} MB")
        )
    return response
