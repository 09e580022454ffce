"""A child never has more access than its parent, whether it is spawned or started from a shell."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from adapters.host.spelling import on_disk
from hub.config.paths import expanded
from hub.store import tasks as store
from hub.task_marker import calling_tasks
from hub.tasks.images import is_kept
from schemas.errors import HubError
from schemas.policy import Access, Rule, lower_access, with_restrictions
from schemas.task import TaskSpec
from schemas.tools import ToolCall


@dataclass(kw_only=True)
class Ceiling:
    """`ancestors` are task ids, the outermost first."""

    access: Access = "full"
    rules: list[Rule] = field(default_factory=list)
    ancestors: tuple[str, ...] = ()
    workspace: Path | None = None

    def limit(self, spec: TaskSpec) -> TaskSpec:
        """The spec with no more than this access. Refuses what would get round it."""
        access = lower_access(spec.access or "ask", self.access)
        if self.access == "full" and not self.rules:
            return replace(spec, access=access)
        self._check_folder(Path(spec.cwd))
        for image in spec.images:
            self._check_image(image)
        if spec.check:
            self.require(spec.check, "a check")
        own = [rule for rule in spec.rules if rule.decision != "allow" or self.access == "full"]
        rules = [*own, *(rule for rule in self.rules if rule not in own)]
        if self.workspace and on_disk(self.workspace) != on_disk(spec.cwd):
            from hub.policy.rules import anchored_restrictions

            rules = with_restrictions(rules, anchored_restrictions(self.rules, self.workspace))
        return replace(spec, access=access, rules=rules)

    def allows(self, call: ToolCall) -> bool:
        """Whether the parent could make this call unasked."""
        from hub.policy.rules import judge

        workspace = self.workspace or Path.cwd()
        return judge(call, access=self.access, rules=self.rules, workspace=workspace).verdict == "allow"

    def require(self, command: str, purpose: str) -> None:
        """Refuse a command that aahub would run unasked and that the parent could not."""
        if not self.allows(ToolCall(id="", name="execute", command=command)):
            raise HubError(
                f"`{command}` cannot be {purpose}: the caller, at access `{self.access}`, may not run it.",
                recovery="Leave it out, or have the user allow that command with --allow.",
                error_class="denied",
            )

    def _check_image(self, path: str) -> None:
        call = ToolCall(id="", name="read_file", paths=[str(expanded(path).absolute())])
        if not (is_kept(path) or self.allows(call)):
            raise HubError(
                f"{path} cannot be attached: the caller, at access `{self.access}`, may not read it.",
                recovery="Leave it out.",
                error_class="denied",
            )

    def _check_folder(self, cwd: Path) -> None:
        if (
            self.access != "full"
            and self.workspace
            and not on_disk(cwd).is_relative_to(on_disk(self.workspace))
        ):
            raise HubError(
                f"{cwd} is outside the caller's workspace, and it has only `{self.access}` access.",
                recovery=f"Work in {self.workspace}.",
                error_class="denied",
            )


def current_ceiling() -> Ceiling:
    """The limits of the task whose shell started this process. Outside a task there are none."""
    ancestors = calling_tasks()
    if not ancestors:
        return Ceiling()
    parent = store.get(ancestors[-1])
    if parent is None:  # it is in another AAHUB_HOME, so assume the least
        return Ceiling(access="read", ancestors=ancestors)
    rules = store.spec_of(parent.id).rules
    return Ceiling(access=parent.access, rules=rules, ancestors=ancestors, workspace=Path(parent.cwd))
