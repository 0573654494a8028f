"""How long a fingerprint of a large machine takes, and that py-cpuinfo stays out of a quick one."""

import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Row, median_ms
from embedded_agent.fingerprint.agent import fingerprint
from embedded_agent.fingerprint.config import ClientConfig
from tests.support.machines import server

CAPTURES = Path(__file__).parents[2] / "shared" / "machines"
TARGET_MS = 100
QUICK_PASS = """
import sys
from embedded_agent.fingerprint import agent, config
agent.fingerprint(config.ClientConfig())
sys.exit("cpuinfo" in sys.modules)
"""


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        made = server(nodes=4, cores=16, caches=2).write(Path(folder, "made"))
        yield _row("fingerprint a generated machine of 256 cores", made)
        captures = [_unpacked(each, Path(folder, each.name)) for each in CAPTURES.glob("*.tar.gz")]
        if captures:
            slowest = max(captures, key=lambda root: _scan_ms(root, 3))
            yield _row(f"fingerprint the slowest capture, {slowest.name.split('.')[0]}", slowest)
    imported = subprocess.run([sys.executable, "-c", QUICK_PASS]).returncode != 0
    result = "imported" if imported else "not imported"
    yield Row("py-cpuinfo in the first frame's fingerprint", result, "", "never", not imported)


def _unpacked(archive: Path, root: Path) -> Path:
    with tarfile.open(archive) as tar:
        tar.extraction_filter = getattr(tarfile, "data_filter", None)  # from Python 3.11.4
        tar.extractall(root)
    return root


def _scan_ms(root: Path, repeats: int) -> float:
    return median_ms(lambda _: fingerprint(ClientConfig(), root), repeats)


def _row(measure: str, root: Path) -> Row:
    files = [path for path in root.rglob("*") if path.is_file()]
    ours, floor = _scan_ms(root, 9), median_ms(lambda _: [path.read_bytes() for path in files])
    return Row(
        measure,
        f"{ours:.0f} ms, {ours / floor:.1f}×",
        f"reading its {len(files):,} files: {floor:.0f} ms",
        f"under {TARGET_MS} ms",
        ours < TARGET_MS,
    )
