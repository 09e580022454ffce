"""From a path that the model wrote to a file, and which files are out of its reach."""

from functools import cached_property
from pathlib import Path

from adapters.protocol import AgentRequest
from hub.config.paths import config_file, expanded
from hub.policy import places
from hub.policy.binding_rules import with_kept_denials
from hub.policy.project_files import OWN_FOLDER
from hub.policy.rules import judge, may_read
from hub.runtime.tools.base import ToolError
from schemas.policy import Rule
from schemas.tools import ToolCall


class Workspace:
    def __init__(self, request: AgentRequest, *, virtual: bool, outputs: Path | None = None) -> None:
        """`outputs` is the folder of the commands' saved output."""
        self.root = places.real_path(request.cwd)
        self._request = request
        self._virtual = virtual
        self._outputs = outputs

    @cached_property
    def rules(self) -> list[Rule]:
        """Read once, as each step has a new Workspace."""
        return with_kept_denials(self._request.rules, self._request.cwd)

    def locate(self, written: str, *, to_write: bool = False) -> Path:
        """Absolute, with its links unresolved: the policy judges both the name and the target."""
        if "\0" in written or len(written) > places.MAX_PATH_LENGTH // 2:
            raise ToolError("That is no path: it is too long, or holds a NUL character.")
        if not to_write and self.is_record(written):
            return self.root / expanded(written)
        if self._virtual and not (self._outputs and not to_write and Path(written).parent == self._outputs):
            path = Path(written)
            path = path if path.is_relative_to(self.root) else self.root / written.lstrip("/\\")
        else:
            path = self.root / expanded(written)
        place = places.locate(str(path), self.root)
        names = f"{self.show(place.written)}/{place.shown}".casefold().split("/")
        is_settings = place.real == places.real_path(config_file())  # it may link into a dotfiles folder
        if place.is_aahubs or is_settings or (to_write and place.inside and OWN_FOLDER in names):
            raise ToolError(f"{written} is in aahub's own folders, which the file tools cannot reach.")
        return path

    def reads_unasked(self, path: Path) -> bool:
        call = ToolCall(id="", name="read_file", paths=[str(path)])
        request = self._request
        return (
            judge(
                call, access=request.access, rules=self.rules, workspace=self.root, record=request.record
            ).verdict
            == "allow"
        )

    def may_search(self, path: Path) -> bool:
        return self.is_record(path) or may_read(path, rules=self.rules, workspace=self.root)

    def is_record(self, path: Path | str) -> bool:
        record = self._request.record
        return record is not None and places.locate(str(path), self.root).is_of(record)

    def shorten(self, path: str) -> str:
        """The path for the user and the policy: relative, unless it would then start with `~`."""
        inside = (
            Path(path).relative_to(self.root).as_posix() if Path(path).is_relative_to(self.root) else path
        )
        return path if inside.startswith("~") else inside

    def show(self, path: Path) -> str:
        """The path as the model is shown it."""
        if not path.is_relative_to(self.root):
            return str(path)
        return ("/" if self._virtual else "") + path.relative_to(self.root).as_posix()
