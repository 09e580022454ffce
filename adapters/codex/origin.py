"""What a Codex session says of its repository: the commit and the branch that it began on."""

from adapters.reading.session_files import first_records
from adapters.shapes import as_dict, as_text
from adapters.stored import Origin, StoredSession


def origin(session: StoredSession) -> Origin | None:
    first = next(first_records(session.place), {})
    git = as_dict(as_dict(first.get("payload", first)).get("git"))  # the first rollouts have no payload
    return Origin(commit=as_text(git.get("commit_hash")), branch=as_text(git.get("branch")))
