"""Quota readings: from our own tasks, and from what a CLI has stored. No request is made for them.

Each belongs to an account, as `account_key` names it.
"""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from hub.store.db import connect, transaction
from schemas.agents import Limits

UNDATED_LOCKOUT = timedelta(minutes=30)
"""How long a spent quota counts where the agent gave no time for its reset."""
_CLOCK_JITTER = timedelta(minutes=5)
"""A reading from further in the future was taken by a wrong clock, and would outrank every true one."""


def record_limits(account: str, limits: Limits) -> None:
    """A reading with nothing but `read_at` says that the agent worked then, which ends a lock-out."""
    kind = "quota" if _has_figures(limits) else "worked"
    resets_at = limits.resets_at.timestamp() if limits.resets_at else None
    with transaction() as db:
        horizon = (datetime.now(UTC) + _CLOCK_JITTER).timestamp()
        db.execute("DELETE FROM agent_limits WHERE read_at > ?", (horizon,))
        db.execute(
            "INSERT INTO agent_limits VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (agent, kind) DO UPDATE SET"
            " used_percent = excluded.used_percent, resets_at = excluded.resets_at,"
            " read_at = excluded.read_at, spent = excluded.spent WHERE excluded.read_at >= read_at",
            (account, kind, limits.used_percent, resets_at, limits.read_at.timestamp(), limits.spent),
        )


def current_limits(account: str, stored: list[Limits]) -> Limits | None:
    """The newest reading that still holds, of `stored` and our own."""
    now = datetime.now(UTC)
    credible = (
        reading for reading in (*stored, *_recorded(account)) if reading.read_at <= now + _CLOCK_JITTER
    )
    readings = sorted(credible, key=lambda reading: reading.read_at, reverse=True)
    newest = next(filter(_has_figures, readings), None)
    if newest is None or (newest.spent and readings[0].read_at > newest.read_at):
        return None
    if newest.spent and newest.resets_at is None:  # an earlier reading of this lock-out may have the time
        resets = (found.resets_at for found in readings if found.spent and found.resets_at)
        newest = replace(newest, resets_at=next((at for at in resets if at > newest.read_at), None))
    if newest.resets_at:
        return newest if newest.resets_at > now else None
    return None if newest.spent and now - newest.read_at > UNDATED_LOCKOUT else newest


def _has_figures(limits: Limits) -> bool:
    return limits.spent or limits.used_percent is not None or limits.resets_at is not None


def _recorded(account: str) -> list[Limits]:
    return [
        Limits(
            used_percent=row["used_percent"],
            resets_at=datetime.fromtimestamp(row["resets_at"], UTC) if row["resets_at"] else None,
            read_at=datetime.fromtimestamp(row["read_at"], UTC),
            spent=bool(row["spent"]),
        )
        for row in connect().execute("SELECT * FROM agent_limits WHERE agent = ?", (account,))
    ]
