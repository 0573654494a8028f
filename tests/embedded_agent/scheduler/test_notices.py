import ast
import re
from pathlib import Path

from embedded_agent.model.job import JobKey
from embedded_agent.model.notice import Notice
from embedded_agent.scheduler.planner import preview
from tests.support.build import cluster, draft, job, node

ROOT = Path(__file__).parents[3]


def codes_in(path):
    text = path.read_text("utf-8")
    for each in ast.walk(ast.parse(text)) if "model.notice import" in text else []:
        if isinstance(each, ast.Call) and getattr(each.func, "id", "") == "Notice":
            yield each.args[0].value


def test_the_manual_lists_every_code_and_no_other():
    sources = [*ROOT.glob("embedded_agent/**/*.py"), *ROOT.glob("console/**/*.py")]
    raised = {code for path in sources for code in codes_in(path)}
    manual = (ROOT / "docs/previews.md").read_text("utf-8")
    assert raised == set(re.findall(r"^\| `([a-z-]+)` \| (?:● )?\|", manual, re.MULTILINE))


def test_a_notice_is_a_warning_with_its_code_and_subject():
    found = preview(cluster([node("n")]), draft(job("web", MemoryMaxMB=1000)))
    (text,) = found.warnings
    assert found.notices == (Notice("memory-max-ignored", text, JobKey("default", "web"), "app"),)
