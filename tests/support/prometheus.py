"""A real Prometheus on loopback, filled with promtool."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from console.clusters.prometheus import promql
from tests.support.lab import wait_for

MINUTE, HOUR, DAY = 60, 3600, 86_400
MIB = 1 << 20
METRICS = {
    "cpu": (promql.CPU, 1),
    "rss": (promql.RSS, MIB),
    "usage": (promql.USAGE, MIB),
    "allocated": (promql.RESERVED, MIB),
    "max_allocated": (promql.LIMIT, MIB),
    "oom_killed": (promql.KILLS, 1),
}


def find_prometheus():
    """PROMETHEUS_BIN or the one on PATH, with promtool beside it. Without, tests skip."""
    found = shutil.which(os.environ.get("PROMETHEUS_BIN") or "prometheus")
    if not (found and Path(found).with_name("promtool").exists()):
        pytest.skip("needs Prometheus and promtool: see docs/development.md")
    return Path(found).absolute()


def labels_of(job, alloc_id="a", /, *, task="main", **others):
    """As a scrape leaves them, with Nomad's `job` renamed. None leaves one out."""
    labels = {"job": "nomad", "exported_job": job, "namespace": "default", "task_group": "app"}
    labels |= {"task": task, "alloc_id": alloc_id, **others}
    return {name: value for name, value in labels.items() if value is not None}


def series_name(metric, labels):
    pairs = (f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in labels.items())
    return f"{METRICS[metric][0]}{{{','.join(pairs)}}}"


def series(labels, times, **metrics):
    """Each metric is a number, or one for each time. Memory is in MiB."""
    for metric, given in metrics.items():
        name, unit = series_name(metric, labels), METRICS[metric][1]
        values = given if isinstance(given, list) else [given] * len(times)
        for time_s, value in zip(times, values, strict=True):
            yield f"{name} {value * unit} {time_s}\n"


def times(since_s, until_s=0, every_s=10 * MINUTE):
    """From so long ago, until so long ago."""
    now = int(time.time())
    return range(now - int(since_s), now - int(until_s), every_s)


class Prometheus:
    """`with Prometheus(lines) as server:`. Each batch of lines is imported by itself."""

    def __init__(self, *batches, config=None, web=None):
        self.binary, self._batches = find_prometheus(), batches
        self._config, self._web = config or {}, web or {}

    def __enter__(self):
        self.home, self._server = Path(tempfile.mkdtemp(prefix="prometheus-")), None
        try:
            for lines in self._batches:
                self._import(lines)
            self._start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        if self._server:
            self._server.kill()
            self._server.wait()
        shutil.rmtree(self.home, ignore_errors=True)

    def _import(self, lines):
        with (self.home / "samples").open("w", encoding="utf-8") as file:
            file.writelines(lines)
            file.write("# EOF\n")
        # It reads the whole file once for each block, so the blocks are made long.
        command = ["tsdb", "create-blocks-from", "--quiet", "--max-block-duration=1458h"]
        command += ["openmetrics", "samples", "data"]
        promtool = self.binary.with_name("promtool")
        subprocess.run([promtool, *command], cwd=self.home, check=True)

    def _start(self):
        (self.home / "config.yml").write_text(json.dumps(self._config))
        (self.home / "web.yml").write_text(json.dumps(self._web))
        flags = {
            "config.file": "config.yml",
            "web.config.file": "web.yml",
            "web.listen-address": "127.0.0.1:0",
            "storage.tsdb.path": "data",
            "storage.tsdb.retention.time": "1y",
            "storage.tsdb.max-block-duration": "2h",  # so that it spends no time compacting
        }
        command = [self.binary, *(f"--{name}={value}" for name, value in flags.items())]
        with (self.home / "log").open("wb") as log:
            self._server = subprocess.Popen(command, stdout=log, stderr=log, cwd=self.home, env={})
        scheme = "https" if "tls_server_config" in self._web else "http"
        self.address = f"{scheme}://{wait_for(self._place, 'Prometheus')}"

    def _place(self):
        log = (self.home / "log").read_text()
        if self._server.poll() is not None:
            raise ChildProcessError(log[-1500:])
        place = re.search(r'"Listening on".*address=(127\.0\.0\.1:\d+)', log)
        return place and "Server is ready" in log and place[1]
