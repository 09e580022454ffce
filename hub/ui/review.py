"""A brief under review: read it, change it, and send it on."""

from collections import Counter
from dataclasses import replace
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widgets import Static

from briefs.render import SECTIONS, label_of, without_items
from hub.agents.status import list_agents
from hub.config.paths import expanded, from_home
from hub.sessions.brief_editing import edit_in_editor, edited_brief, retargeted
from hub.sessions.brief_files import save_brief
from hub.sessions.handover import Handover
from hub.ui import launching
from hub.ui.dialogs import Choose, Confirm, Field, Form, Values, dismiss_when_in_front
from hub.ui.page import View, background
from hub.ui.text import dotted, failure_text, lines, plain
from hub.ui.threads import read_in_thread, write_in_thread
from hub.ui.widgets import KeyBar, Note
from hub.wording.agents import state_word
from hub.wording.briefs import PROVENANCE_STYLES, lead_and_quotation, record_line, size_line
from hub.work.handoff import choose_target, likely_target, open_with_brief
from hub.work.person import Person
from hub.work.takeover import Continuation, Takeover
from schemas.agents import AgentStatus
from schemas.brief import Brief, BriefItem
from schemas.errors import HubError
from schemas.ids import BUILT_IN
from schemas.task import TaskSpec
from schemas.text import one_line, printable
from schemas.transcript import Transcript

TRUST = {
    "user_facts": ("●", "you said"),
    "observed": ("■", "observed"),
    "assistant_interpretation": ("◆", "the model's view"),
    "unverified_assumption": ("?", "unverified"),
}
"""A shape beside each colour, for those who cannot tell the colours apart."""


class ItemView(Static, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "screen.step(1)", show=False),
        Binding("up,k", "screen.step(-1)", show=False),
    ]

    def __init__(self, index: int, item: BriefItem) -> None:
        lead, quoted = lead_and_quotation(item)
        label = plain(
            f"{TRUST[item.provenance][0]} {label_of(item)} ", f"bold {PROVENANCE_STYLES[item.provenance]}"
        )
        head = label + plain(lead, "italic" if quoted else "")
        super().__init__(lines([head, plain(quoted)]) if quoted else head, classes=item.provenance)
        self.index = index


class ReviewScreen(View):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("d,delete", "drop", "Drop item"),
        Binding("u", "undo", "Undo"),
        Binding("e", "edit", "Edit"),
        Binding("w", "record", "Record"),
        Binding("t", "target", "Target"),
        Binding("c", "copy", "Copy"),
        Binding("x", "export", "Export"),
        Binding("h", "hand_off", "Hand off"),
        Binding("r", "run", "Run"),
        Binding("escape,q", "back", "Back"),
    ]

    source: Transcript
    plan: Continuation
    """As aahub made it for `target`."""

    def __init__(self, ref: str) -> None:
        super().__init__()
        self._ref = ref
        self.target: AgentStatus | None = None
        self._versions: list[Handover] = []
        self._saved_markdown: str | None = None
        self._refused_draft: str | None = None

    @property
    def handover(self) -> Handover:
        return self._versions[-1]

    @property
    def brief(self) -> Brief:
        return self.handover.draft

    @property
    def unsent(self) -> str | None:
        is_changed = len(self._versions) > 1 and self.brief.markdown != self._saved_markdown
        if is_changed or self._refused_draft:
            return "Your changes to the brief were neither sent nor saved."
        return None

    def compose(self) -> ComposeResult:
        yield Note(id="heading")
        yield Note(id="summary")
        yield VerticalScroll(Note(id="warnings"), id="warning-box", can_focus=False)
        yield VerticalScroll(id="items", can_focus=False)
        yield KeyBar()

    def on_mount(self) -> None:
        self.note("heading").show(plain("Making the brief…"))
        self._open()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if not self._versions:
            return action == "back"
        return {
            "drop": isinstance(self.focused, ItemView),
            "undo": len(self._versions) > 1,
            "record": self.handover.record is not None,
        }.get(action, True)

    @background
    async def _open(self) -> None:
        try:
            self._takeover = await read_in_thread(Takeover, self._ref, self.hub.cwd, Person())
            self.source = self._takeover.source
            self.target = await read_in_thread(likely_target, self.source)
            self.plan = await read_in_thread(self._plan_for, self.target)
        except Exception as error:
            self.note("heading").show(plain("There is no brief"))
            return self.note("summary").show(plain(failure_text(error), "red"))
        self._versions = [self.plan.handover]
        return await self._draw()

    def _plan_for(self, target: AgentStatus | None, *, new: bool = False) -> Continuation:
        spec = TaskSpec(prompt=[], cwd=str(self.hub.cwd), agent=target.id if target else None)
        return self._takeover.plan(spec, goes_back=not new, stays=False)

    async def _draw(self, place: int = 0) -> None:
        brief, box = self.handover.brief, self.query_one("#items")
        self.note("heading").show(plain(one_line(f"Brief of {self.source.title or self._ref}", 200)))
        counts = Counter[str](item.provenance for item in brief.items)
        legend = (
            plain(f"{mark} {counts[kind]} {name}", PROVENANCE_STYLES[kind])
            for kind, (mark, name) in TRUST.items()
        )
        target = plain(self.target.label if self.target else "any agent", "bold")
        route = (
            plain(f"{self.source.agent} → ")
            + target
            + plain(", resuming its session" if self.plan.resume else "")
        )
        summary = [dotted(route, size_line(brief)), Text("   ").join(legend)]
        if record := record_line(self.handover):
            summary.append(plain(record, "yellow" if self.handover.was_cut else "dim"))
        self.note("summary").show(lines(summary))
        self.note("warnings").show(lines(plain(f"! {warning}", "yellow") for warning in brief.warnings))
        parts = [Static(plain(brief.opening, "dim"))]
        for section in SECTIONS:
            items = [
                ItemView(index, item) for index, item in enumerate(brief.items) if item.section == section
            ]
            parts += [Static(plain(section), classes="section"), *items] if items else []
        async with box.batch():
            await box.remove_children()
            await box.mount_all(parts)
        if views := list(self.query(ItemView)):
            views[min(place, len(views) - 1)].focus(scroll_visible=place > 0)

    def _place(self) -> int:
        return list(self.query(ItemView)).index(self.focused) if isinstance(self.focused, ItemView) else 0

    async def _revise(self, brief: Brief) -> None:
        self._versions.append(self.handover.revised(brief))
        self._refused_draft = None
        await self._draw(self._place())

    def action_step(self, step: int) -> None:
        views, place = list(self.query(ItemView)), self._place() + step
        if 0 <= place < len(views):
            views[place].focus()
        else:
            self.query_one("#items").scroll_relative(y=step * 5, animate=False)

    @background
    async def action_drop(self) -> None:
        if isinstance(self.focused, ItemView):
            shorter = without_items(self.brief, [self.focused.index])
            if (others := len(self.brief.items) - len(shorter.items) - 1) > 0:
                self.hub.say(f"{others} more went with it: a rule goes with the turn that changed it.")
            await self._revise(shorter)

    @background
    async def action_record(self) -> None:
        self._versions[-1] = self.handover.toggled()
        await self._draw(self._place())

    @background
    async def action_undo(self) -> None:
        self._versions.pop()
        await self._draw(self._place())

    @background
    async def action_edit(self) -> None:
        draft = self.hub.on_bare_terminal(lambda: edit_in_editor(self._refused_draft or self.brief.markdown))
        if draft == self.brief.markdown:
            self._refused_draft = None
            return
        try:
            await self._revise(await read_in_thread(edited_brief, draft, self.brief))
        except HubError as error:
            self._refused_draft = draft
            self.hub.say(f"{error}\nThe brief is as it was. Press e to mend your edit.", "error")

    @background
    async def action_target(self) -> None:
        await self._choose_target()

    async def _choose_target(self) -> None:
        agents = {agent.id: agent for agent in await read_in_thread(list_agents, shown=True)}
        choices = {
            name: plain(f"{agent.label:<20}") + plain(*state_word(agent)) for name, agent in agents.items()
        }
        chosen = await self.hub.ask(
            Choose("Who takes it over?", choices, self.target.id if self.target else None)
        )
        if chosen is None or (self.target and chosen == self.target.id):
            return
        keeps_changes = len(self._versions) > 1
        if keeps_changes and self.plan.resume:
            detail = plain(
                "This brief holds only what that session has not seen. Another agent needs a whole one."
            )
            if not await self.hub.ask(Confirm("Give up your changes?", detail)):
                return
            keeps_changes = False
        plan = await read_in_thread(self._plan_for, agents[chosen], new=keeps_changes)
        self._versions = (
            [
                replace(each, draft=retargeted(each.draft, self.plan.brief, plan.brief, agents[chosen].label))
                for each in self._versions
            ]
            if keeps_changes
            else [replace(plan.handover, is_withheld=self.handover.is_withheld)]
        )
        self.target, self.plan = agents[chosen], plan
        await self._draw(self._place())

    @background
    async def action_copy(self) -> None:
        markdown = self.brief.markdown
        await self.hub.copy(self.handover.brief_alone.markdown, "brief")
        self._saved_markdown = markdown

    @background
    async def action_export(self) -> None:
        async def save(values: Values) -> None:
            path = self.hub.cwd / expanded(values["path"].strip())
            if await read_in_thread(path.is_file) and not await self.hub.ask(
                Confirm("Replace the file?", plain(str(path)))
            ):
                raise HubError("The file was kept.", recovery="Give another name.")
            self.hub.say(await write_in_thread(save_brief, self.handover.brief_alone, path))
            self._saved_markdown = self.brief.markdown

        await self.hub.ask(
            Form("Export the brief", [Field("path", "File", "brief.md")], save, button="Write")
        )

    @background
    async def action_hand_off(self) -> None:
        if self.target is None:
            return await self._choose_target()
        agent, plan, handover = self.target, self.plan, self.handover
        if agent.id == BUILT_IN:
            return await self._go_on_in_chat()
        person = launching.AtDashboard(self.hub)
        await read_in_thread(person.offer_trust, plan.cwd, agent.id)
        launch = await read_in_thread(choose_target, agent.id, self.source, plan.cwd, person)

        def went_well() -> bool:
            code = open_with_brief(launch, self.source, handover, plan.cwd, plan.resume, person)
            if failed := code not in (0, 130):  # the dashboard would cover its last words
                input(printable(f"\n{agent.label} exited {code}. Press Enter to go back to the brief."))
            return not failed

        is_handed_over = self.hub.on_bare_terminal(went_well)
        for warning in launch.warnings:
            self.hub.say(warning, "warning")
        if is_handed_over:
            await dismiss_when_in_front(self, None)
        return None

    async def _go_on_in_chat(self) -> None:
        chat = self.hub.chat
        if chat.is_working and not await self.hub.ask(
            Confirm("Stop the chat?", plain("It is still working."))
        ):
            return
        spec = await write_in_thread(
            self._takeover.begin, replace(await read_in_thread(self._spec), kind="chat"), self.handover
        )
        await write_in_thread(chat.start_over, spec)
        await self._leave_for("chat")

    async def _leave_for(self, page: str) -> None:
        await dismiss_when_in_front(self, None)
        self.app.call_later(self.app.switch_mode, page)

    def _spec(self, prompt: str = "") -> TaskSpec:
        assert self.target
        spec = TaskSpec(
            prompt=launching.typed(prompt),
            cwd=str(self.plan.cwd),
            agent=self.target.id,
            resume=self.plan.resume,
        )
        placed = self._takeover.place(spec, "same")
        return spec if spec.resume and placed.cwd != spec.cwd else placed  # a session stays in its folder

    @background
    async def action_run(self) -> None:
        if self.target is None:
            return await self._choose_target()

        async def start(values: Values) -> None:
            spec = await read_in_thread(self._spec, values["prompt"])
            spec.access, spec.worktree = launching.access_of(values["access"]), bool(values["worktree"])
            await launching.start_task(
                self.hub, await write_in_thread(self._takeover.begin, spec, self.handover)
            )

        fields = [
            Field("prompt", "Also say", hint="optional", long=True),
            launching.ACCESS_FIELD,
            Field(
                "worktree", "Work", choices=launching.WORKTREE_CHOICES, when=lambda _: not self.plan.resume
            ),
        ]
        intro = plain(
            f"It runs in the background, in {from_home((await read_in_thread(self._spec)).cwd)}.", "dim"
        )
        if await self.hub.ask(
            Form(f"Run it on {self.target.label}", fields, start, button="Run", intro=intro)
        ):
            await self._leave_for("tasks")
        return None

    @background
    async def action_back(self) -> None:
        if not self.unsent or await self.hub.ask(Confirm("Leave the brief?", plain(self.unsent))):
            self.dismiss()
