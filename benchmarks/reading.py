"""Reading job files: a typical one, and ever larger ones of three shapes."""

import json
from collections.abc import Callable, Iterator

from benchmarks.harness import Row, in_turns, median_ms
from embedded_agent.jobspec.reading import parse, read_job
from embedded_agent.jobspec.sources import with_text
from embedded_agent.model.draft import JobSource

TOP = 'variable "tag" { default = "1.4" }\njob "shop" {\n  datacenters = ["dc1"]\n'
GROUP = """
  group "web-NUMBER" {
    count = 3

    network {
      port "http" { to = 8080 }
    }

    update {
      max_parallel     = 1
      min_healthy_time = "10s"
    }

    service {
      name = "web"
      port = "http"
      tags = [for each in ["a", "b"] : "route=${each}"]

      check {
        type     = "http"
        path     = "/health"
        interval = "10s"
        timeout  = "2s"
      }
    }

    task "app" {
      driver = "docker"

      config {
        image = "shop/web:${var.tag}"
        ports = ["http"]
        args  = ["--port", "${NOMAD_PORT_http}"]
      }

      env {
        LEVEL = upper("info") # for now
      }

      template {
        destination = "local/app.conf"
        data        = <<-EOT
          listen = {{ env "NOMAD_PORT_http" }}
          {{ range service "db" }}db = {{ .Address }}{{ end }}
        EOT
      }

      resources {
        cpu    = 500
        memory = 256
      }
    }
  }
"""
MEGABYTE = 1_000_000


def _source(text: str) -> JobSource:
    return with_text(JobSource("job", ""), text)


def _groups(count: int) -> str:
    return TOP + "".join(GROUP.replace("NUMBER", str(n)) for n in range(count)) + "}\n"


def _many_groups(size: int) -> str:
    return _groups(size // len(GROUP))


def _long_template(size: int) -> str:
    line = "          upstream ${var.tag} $host 100% {{ .Port }}\n"
    return _groups(1).replace("<<-EOT\n", "<<-EOT\n" + line * (size // len(line)))


def _as_json(size: int) -> str:
    def dumped(count: int) -> str:
        return json.dumps({"Job": parse(_source(_groups(count)))}, indent=2)

    return dumped(size // (len(dumped(2)) - len(dumped(1))))


def _reader(text: str) -> Callable[[int], object]:
    source = _source(text)
    read_job(source)  # the first reading imports what it needs
    return lambda _: read_job(source)


def _growth(shape: str, make: Callable[[int], str]) -> Row:
    small, large = make(MEGABYTE // 10), make(MEGABYTE)
    small_ms, large_ms = in_turns(_reader(small), _reader(large), repeats=9)
    ratio = large_ms / small_ms * 10 * len(small) / len(large)
    return Row(
        f"read a 1 MB job: {shape}",
        f"{large_ms:.0f} ms, {ratio:.1f}×",
        f"a tenth of it, {small_ms:.0f} ms",
        "at most 12×",
        ratio <= 12,
    )


def run() -> Iterator[Row]:
    text = _groups(2)
    typical = median_ms(_reader(text), 99)
    measure = f"read and validate a typical job ({len(text.splitlines())} lines)"
    yield Row(measure, f"{typical:.1f} ms", "", "under 10 ms", typical < 10)
    yield _growth("many groups", _many_groups)
    yield _growth("one long template", _long_template)
    yield _growth("JSON", _as_json)
