"""What a Copilot CLI session says of its repository: the commit and the branch that it began on."""

from adapters.reading.session_files import first_records
from adapters.settings.files import table_at
from adapters.shapes import as_text
from adapters.stored import Origin, StoredSession


def origin(session: StoredSession) -> Origin | None:
    context = table_at(next(first_records(session.place), {}), "data", "context")
    return Origin(commit=as_text(context.get("headCommit")), branch=as_text(context.get("branch")))
