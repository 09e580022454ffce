"""`--from` and `--brief`: the brief is shown for review, and then goes before the prompt."""

from pathlib import Path

from hub.cli.brief_review import needs_review, review_brief, show_warnings
from hub.cli.output import note
from hub.cli.running import choose_with_user
from hub.config.paths import expanded
from hub.sessions.brief_files import load_brief
from hub.sessions.handover import Handover, prepare
from hub.sessions.reading import read_session
from hub.tasks.briefed import brief_for, in_workspace_of, require_folder_of, with_brief, with_terms_of
from hub.tasks.prompts import caller
from schemas.errors import HubError
from schemas.task import TaskSpec


def start_from_brief(
    spec: TaskSpec, *, source: str | None, file: Path | None, new: bool, yes: bool, cwd_given: bool
) -> TaskSpec:
    if source is None or file is not None:
        return with_reviewed_brief(spec, source=source, file=file, yes=yes)
    here = Path(spec.cwd)
    transcript = read_session(source, here, on_choice=note)
    needs_review(yes=yes)
    # A file may come from anywhere, so it never decides where an agent works.
    if not cwd_given and not expanded(source).is_file():
        require_folder_of(transcript)
        spec = in_workspace_of(transcript, spec)
        if Path(spec.cwd) != here:
            note(f"The work is in {spec.cwd}, so the task runs there. --cwd overrides that.")
    spec.agent = choose_with_user(spec.agent, Path(spec.cwd))
    spec, handover = brief_for(with_terms_of(transcript, spec), transcript, new=new, ref=source)
    if spec.resume:
        note(f"Going back to the {spec.agent} session {spec.resume}. --new starts afresh.")
    return with_brief(spec, review_brief(handover, yes=yes, question=f"Send it to {spec.agent}?"), transcript)


def with_reviewed_brief(spec: TaskSpec, *, source: str | None, file: Path | None, yes: bool) -> TaskSpec:
    """A whole brief, fit for any agent."""
    if source is not None and file is not None:
        raise HubError(
            "--from and --brief both name a brief.", recovery="Give one of them.", error_class="usage"
        )
    if file is None:
        transcript = read_session(source, Path(spec.cwd), on_choice=note)
        handover = prepare(transcript, Path(spec.cwd), ref=source, with_record=not spec.no_record)
        return with_brief(spec, review_brief(handover, yes=yes))
    brief = load_brief(file)
    show_warnings(brief)
    return with_brief(spec, Handover(brief), author="harness" if caller() == "human" else "delegator")
