"""The folders in its own that Claude Code tells its model to use."""

from collections.abc import Iterator
from pathlib import Path

from adapters.claude_code.native import config_folder
from adapters.host.spelling import on_disk, stored_name
from adapters.protocol import AgentRequest, WorkingFolder
from adapters.shapes import Json, as_dict, as_text


def working_folders(line: Json, request: AgentRequest) -> Iterator[WorkingFolder]:
    """Those that a line of its output names. A memory that a setting has moved could be any folder."""
    match line:
        case {"type": "system", "subtype": "init"}:
            home = on_disk(config_folder(request.launch.env))
            yield WorkingFolder(home / "plans", for_notes=True, shared=True)
            memory = Path(as_text(as_dict(line.get("memory_paths")).get("auto")))
            if memory.name == "memory" and (project := _project(memory, request)):
                yield WorkingFolder(project / "memory", for_notes=True)
        # In other requests, `input` is what the model wrote.
        case {"request": {"subtype": "hook_callback", "input": {"transcript_path": str(transcript)}}}:
            if project := _project(Path(transcript), request):
                for session in filter(None, (Path(transcript).stem, request.resume)):
                    yield WorkingFolder(project / session / "tool-results")


def _project(child: Path, request: AgentRequest) -> Path | None:
    projects = on_disk(config_folder(request.launch.env) / "projects")
    return (
        projects / stored_name(projects, child.parent.name)
        if on_disk(child.parent.parent) == projects
        else None
    )
