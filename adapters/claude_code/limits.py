"""What Claude Code says of its quota, in a running turn and in its stored sessions."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from adapters.settings.files import last_records, newest_files, table_at
from adapters.shapes import Json, as_dict, as_list, as_text, as_time
from schemas.agents import Limits

SPEND_LIMIT = "specified API usage limits"  # set in the Console; it comes with HTTP 400 and no kind


def is_for_one_model(info: Json) -> bool:
    """Such as `seven_day_opus`. `seven_day_overage_included` is one model's too."""
    window = as_text(info.get("rateLimitType"))
    return window.startswith("seven_day_") and window != "seven_day_oauth_apps"


def reading_of(info: Json, read_at: datetime) -> Limits:
    spent = info.get("status") == "rejected" and not info.get("isUsingOverage")
    seconds, share = info.get("resetsAt"), info.get("utilization")
    return Limits(
        used_percent=share * 100.0 if isinstance(share, int | float) else 100.0 if spent else None,
        resets_at=as_time(seconds, in_seconds=True) if seconds else None,
        read_at=read_at,
        spent=spent,
    )


def fullest_window(status: Json) -> Limits | None:
    """Of those that mod.js reports. A full one says nothing, since extra usage may go on past it."""
    readings = [
        Limits(used_percent=used, resets_at=as_time(window.get("resetsAt")), read_at=read_at)
        for window in map(as_dict, as_list(status.get("windows")))
        if isinstance(used := window.get("percentUsed"), int | float)
        and not is_for_one_model({"rateLimitType": window.get("kind")})
        and (read_at := as_time(status.get("at")))
    ]
    fullest = max(readings, key=lambda reading: reading.used_percent or 0, default=None)
    return fullest if fullest and (fullest.used_percent or 0) < 100 else None


def stored_limits(folder: Path, *, with_credit: bool) -> Iterator[Limits]:
    """Each recent session's last reply: a spent quota, or the model's own words, which show that it works."""
    for session in newest_files((folder / "projects").glob("*"), 5):
        for record in last_records(session, b'"assistant"'):
            read_at = as_time(record.get("timestamp"))
            if record.get("type") != "assistant" or read_at is None:
                continue
            if table_at(record, "message").get("model") != "<synthetic>":
                yield Limits(read_at=read_at)
                break
            info = table_at(record, "apiErrorParams", "rate_limit_info") or table_at(record, "quotaLimits")
            is_limited = info.get("status") == "rejected" or record.get("apiError") == "usage_limit_reached"
            if (is_limited and not is_for_one_model(info)) or (with_credit and _is_out_of_credit(record)):
                resets_at = as_time(info.get("resetsAt"), in_seconds=True)
                yield Limits(used_percent=100, resets_at=resets_at, read_at=read_at, spent=True)
                break


def _is_out_of_credit(record: Json) -> bool:
    said = as_text(table_at(record, "apiErrorParams").get("server_message"))
    return record.get("error") == "billing_error" or SPEND_LIMIT in said
