"""Warnings in JSON: as sentences, and beside them with their codes and subjects."""

from collections.abc import Sequence
from typing import Any

from embedded_agent.model.notice import Notice, texts


def notice_fields(notices: Sequence[Notice]) -> dict[str, Any]:
    return {"warnings": texts(notices), "notices": [_notice(each) for each in notices]}


def _notice(notice: Notice) -> dict[str, Any]:
    return {
        "code": notice.code,
        "text": notice.text,
        "namespace": notice.job.namespace if notice.job else None,
        "job": notice.job.id if notice.job else None,
        "group": notice.group,
        "decides": notice.decides,
    }
