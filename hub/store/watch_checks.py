"""The tasks in which an agent checked a watch. There can be one a minute, so only the latest are kept."""

from hub.store import authorship, threads
from hub.store.db import connect, transaction
from hub.store.tasks import FORGOTTEN_CHECK, LIVE

CHECKS_KEPT = 3
_AT_ONCE = 200  # others wait for the write lock meanwhile

# A watch is known by its folder and question, since a check does not name it.
# A check that has only just ended is kept, as the scheduler may not have read it yet.
_OLD = f"""
SELECT id FROM (
    SELECT id, task, rowid AS age, row_number() OVER (
        PARTITION BY json_extract(spec, '$.cwd'), (
            SELECT json_extract(value, '$.text') FROM json_each(spec, '$.prompt')
            WHERE json_extract(value, '$.author') IN ('human', 'delegator')
        ) ORDER BY rowid DESC
    ) AS place
    FROM tasks WHERE kind = 'check' AND json_valid(task) AND json_valid(spec)
) AS checks
WHERE place > ? AND abs(julianday('now') - julianday(json_extract(task, '$.ended_at'))) * 86400 > 3
AND NOT EXISTS (
    SELECT 1 FROM tasks AS later WHERE previous = checks.id
    AND (+kind != 'check' OR +{LIVE})
) ORDER BY age
"""
_WITH_SUBAGENTS = """
WITH RECURSIVE family (id) AS (SELECT ? UNION SELECT tasks.id FROM tasks JOIN family ON parent = family.id)
SELECT id FROM family
"""
_UNTOUCHED_THREAD = """
SELECT threads.id FROM tasks JOIN threads ON threads.id = session_id
WHERE tasks.id = ? AND julianday(threads.updated_at) <= julianday(json_extract(task, '$.ended_at'))
"""


def forget_old_checks() -> None:
    """One that the user replied to stays, and so does a thread that they went on in."""
    old = [task_id for (task_id,) in connect().execute(_OLD, (CHECKS_KEPT,))]
    for start in range(0, len(old), _AT_ONCE):
        with transaction() as db:
            for check in old[start : start + _AT_ONCE]:
                for (task_id,) in db.execute(_WITH_SUBAGENTS, (check,)).fetchall():
                    _forget(task_id)


def _forget(task_id: str) -> None:
    db = connect()
    thread = db.execute(_UNTOUCHED_THREAD, (task_id,)).fetchone()
    if thread and threads.delete_unless_open(thread[0]):
        authorship.forget(task_id)
    else:  # while a CLI still has the session, these rows keep it from passing for the user's
        db.execute("UPDATE prompt_authors SET task = ? WHERE task = ?", (FORGOTTEN_CHECK, task_id))
    db.execute("DELETE FROM tasks WHERE id = ?", (task_id,))
