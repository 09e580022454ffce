"""What a Claude Code session says of its repository: only the branch."""

from itertools import islice

from adapters.reading.session_files import first_records
from adapters.shapes import as_text
from adapters.stored import Origin, StoredSession


def origin(session: StoredSession) -> Origin | None:
    records = islice(first_records(session.place, lambda line: b'"gitBranch"' not in line), 1)
    return next((Origin(branch=as_text(record.get("gitBranch"))) for record in records), None)
