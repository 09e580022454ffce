"""The built-in agent's parts, put together for the loop: what its next request is made of."""

from anyio.abc import TaskGroup

from hub.agents.catalog import HUB
from hub.policy.kept_rules import rules_in, rules_text
from hub.runtime.budget import Meter
from hub.runtime.compaction import Compactor
from hub.runtime.inbox import Inbox
from hub.runtime.model import Prompt
from hub.runtime.prompt import DEFINING, changes, own_sections, project_instructions, system_prompt
from hub.runtime.setup import Setup
from hub.runtime.team.briefing import current_diff
from hub.runtime.team.member import Member, RunBuiltIn
from hub.runtime.team.reports import held_back
from hub.runtime.team.team import Team
from hub.runtime.thread import Thread
from hub.runtime.toolbox import tools_of
from hub.runtime.tools.commands import Commands
from hub.runtime.tools.context import ToolContext
from hub.runtime.tools.mcp import McpServers
from hub.runtime.tools.todo_file import todo_path
from hub.runtime.tools.workspace import Workspace
from hub.runtime.undo import EditHistory
from hub.sessions.instruction_files import pointer_for
from schemas.task import PromptPart
from schemas.text import well_formed
from schemas.thread import Framed, Said

CRAMPED_WINDOW = 8_000


class AgentState:
    """`member` is this agent's place in its parent's team, if it is a subagent."""

    def __init__(
        self,
        setup: Setup,
        thread: Thread,
        group: TaskGroup,
        *,
        run_subagent: RunBuiltIn,
        member: Member | None,
        is_chat: bool,
    ) -> None:
        self.setup = setup
        self.emit = setup.emit
        self.thread = thread
        self.is_chat = is_chat
        self.inbox = Inbox()
        self.meter = Meter(thread)
        self.team = Team(setup, thread, self.inbox, group, run_subagent)
        self.commands = Commands(group, setup.request.on_working_folder)
        self.edits = EditHistory()
        self._member = member
        self._mcp = McpServers(setup, group)
        self._instructions: dict[str, str] = {}
        self._rebuild()

    @property
    def compactor(self) -> Compactor:
        assignment = self._member.assignment if self._member else ""
        return Compactor(self.setup, self.thread, self.meter, self.workspace.show, assignment)

    async def refresh(self) -> None:
        await self.setup.reload()
        await self._mcp.sync()
        self._rebuild()

    def before_step(self) -> None:
        if self._member and (notice := self._member.budget_notice(self.meter.spent)):
            self.inbox.add(PromptPart("harness", notice))

    def take_inbox(self) -> None:
        later = held_back(self.inbox.parts, self.thread.steps, self.setup.budget.reports)
        if taken := self.inbox.take(leaving=later):
            said = [Said(author=part.author, text=well_formed(part.text)) for part in taken]
            said[-1].images, self.inbox.images = self.inbox.images, []
            self.thread.append(*said)

    def prompt(self) -> Prompt:
        """The next request, which extends the last: what has changed since is first added to the thread."""
        thread = self.thread
        if self._frame is not thread.frame:
            self._rebuild()  # a compaction may have lifted the frame
            thread.append(self._frame)
        if news := [*filter(None, [changes(thread.known, self._sections), self.team.snapshot()])]:
            thread.append(*news)
        thread.awaits_reply = True
        return Prompt(
            system=system_prompt(self._frame.sections),
            messages=list(thread.messages),
            tools=[tool.spec for tool in self.tools.values()],
            thinking=self.setup.thinking,
            max_tokens=self.setup.role.max_tokens,
            sampling=self.setup.role,
        )

    async def check_window(self) -> None:
        """Before each turn, since the server may have been restarted with another."""
        await self.setup.ask_for_window()
        choice, window = self.setup.client.choice, self.setup.client.window
        if (
            window.tokens < CRAMPED_WINDOW
            and window.served
            and not (choice.settings.context_window or self._member)
        ):
            self.setup.warn(
                f"{choice} has a window of only {window.tokens:,} tokens, so the agent sees little at a time "
                f"and forgets early. {window.server_advice}"
            )

    def learn_window(self, window: int | None) -> None:
        """`window` is what the provider stated when it refused a request as too long."""
        if window and window < self.setup.budget.window:
            self.setup.shrink_window(window)
            self.read_instructions()

    def read_instructions(self) -> None:
        setup, root, tokens = self.setup, self.workspace.root, self.setup.budget.instructions
        role, request = setup.role, setup.request
        points = role.agents_md and role.has("read_file")
        has_diff = role.diff and not self.thread.info.is_subagent  # a child has it in its prompt
        sections = {
            "AGENTS.md": project_instructions(root, tokens, setup.warn) if role.agents_md else "",
            "other instruction files": pointer_for(HUB, root, request.access, request.rules)
            if points
            else "",
            "the diff": current_diff(root, self.workspace.rules, tokens) if has_diff else "",
            "the user's kept rules": rules_text(rules_in(request.cwd)),
        }
        self._instructions = {topic: setup.secrets.hide_all(text) for topic, text in sections.items()}
        self._rebuild()

    def _rebuild(self) -> None:
        setup = self.setup
        virtual = setup.settings.tools.virtual_paths
        self.workspace = Workspace(setup.request, virtual=virtual, outputs=self.commands.folder)
        frame = self.thread.frame
        has_todo_file = frame.has_todo_file if frame else todo_path(self.workspace.root).exists()
        context = ToolContext(
            cwd=setup.request.cwd,
            scratch=setup.request.scratch,
            workspace=self.workspace,
            settings=setup.settings.tools,
            secrets=setup.secrets,
            digests=self.thread.digests,
            commands=self.commands,
            edits=self.edits,
            takes_images=setup.client.takes_images,
            decide=setup.decide,
            emit=setup.emit,
        )
        self.tools = tools_of(setup, context, self.thread, self.team, self._mcp.tools, has_todo_file)
        own = own_sections(setup, self.workspace.root, self.team.roster, self.tools)
        own["your background commands"] = self.commands.describe_jobs()
        self._sections = {topic: setup.secrets.hide_all(text) for topic, text in own.items()}
        self._sections |= self._instructions
        if frame is None or any(frame.sections.get(topic) != self._sections[topic] for topic in DEFINING):
            frame = Framed(sections=self._sections, has_todo_file=has_todo_file)
        self._frame: Framed = frame
        tool_tokens = sum(tool.spec.tokens for tool in self.tools.values())
        self.meter.set_fixed(setup.client.choice, system_prompt(frame.sections), tool_tokens)
