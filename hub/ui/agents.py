"""The Agents screen: a card for each."""

from dataclasses import asdict
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Grid, Horizontal, Vertical, VerticalScroll
from textual.widgets import Switch

from hub.agents import manage
from hub.agents.diagnostics import diagnose
from hub.agents.status import list_agents
from hub.config.paths import from_home
from hub.sessions.listing import has_unreadable_sessions
from hub.ui.dialogs import Field, Form, Values
from hub.ui.page import Page, background
from hub.ui.text import dotted, facts_grid, plain
from hub.ui.threads import read_in_thread, write_in_thread
from hub.ui.widgets import Note
from hub.wording.agents import CAPABILITIES, agent_facts, state_word
from schemas.agents import AgentStatus

_ON_THE_CARD = ("Reason", "Impact", "Recovery", "Program", "Shadowed", "Login", "Quota", "Connections")


class Card(Vertical, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "screen.step(1, True)", show=False),
        Binding("up,k", "screen.step(-1, True)", show=False),
        Binding("right", "screen.step(1)", show=False),
        Binding("left", "screen.step(-1)", show=False),
    ]

    def __init__(self, agent: AgentStatus) -> None:
        super().__init__()
        self.agent = agent
        self._switch = Switch(agent.enabled, animate=False)
        self._switch.can_focus = False
        self._state, self._facts = Note(classes="state"), Note()
        self._drawn: object = None

    def compose(self) -> ComposeResult:
        yield Horizontal(self._switch, Note(classes="switch-label"), self._state)
        yield self._facts

    def show(self, agent: AgentStatus) -> None:
        self.agent = agent
        with self.prevent(Switch.Changed):
            self._switch.value = agent.enabled
        self.query_one(".switch-label", Note).show(plain("on" if agent.enabled else "off"))
        facts = agent_facts(agent)
        self.border_title = plain(agent.label, "bold") + plain(f" {agent.id}", "dim")
        self.border_subtitle = plain(f"checked {facts['Checked']}", "dim")
        _, style = state_word(agent)
        state = plain(f"● {facts['State']}", style)
        self._state.show(dotted(state, f"version {facts['Version']}"))
        shown = {name: facts[name] for name in _ON_THE_CARD if name in facts}
        if agent.binary_path:
            shown["Program"] = from_home(agent.binary_path)
        if agent.billing != "unknown":
            shown["Login"] += f" ({agent.billing.replace('api_key', 'API key')})"
        if agent.limits is None:
            del shown["Quota"]
        if self._drawn != (shown, agent.capabilities, agent.state):
            self._drawn = (shown, agent.capabilities, agent.state)
            grid = facts_grid(shown, {"Reason": style, "Recovery": "bold"})
            grid.add_row(plain("Can", "dim"), _capabilities(agent))
            self._facts.show(grid)


def _capabilities(agent: AgentStatus) -> Text:
    can = asdict(agent.capabilities)
    names: dict[bool, list[str]] = {True: [], False: []}
    for name, label in CAPABILITIES.items():
        names[can[name]].append(label)
    return plain(", ".join(names[True])) + plain(
        f"  not: {', '.join(names[False])}" if names[False] else "", "dim"
    )


class AgentsPage(Page):
    INTERVAL = 10.0
    AUTO_FOCUS = "Card"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "switch", "On/off"),
        Binding("d", "default", "Default"),
        Binding("b", "binary", "Binary"),
        Binding("r", "probe", "Refresh"),
        Binding("c", "diagnostics", "Copy diagnostics"),
    ]

    def body(self) -> ComposeResult:
        yield Note(id="advice", classes="banner")
        yield VerticalScroll(Grid(id="cards"), can_focus=False)

    def on_mount(self) -> None:
        self.note("advice").show(plain("Looking for agents…"))

    @property
    def agent(self) -> AgentStatus | None:
        return self.focused.agent if isinstance(self.focused, Card) else None

    @property
    def subject(self) -> str | None:
        return self.agent.id if self.agent else None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.agent is not None or action not in ("switch", "default", "binary")

    async def load(self) -> None:
        agents = await read_in_thread(list_agents, shown=True)
        grid, focused = self.query_one(Grid), self.subject
        if [card.agent.id for card in self.query(Card)] != [agent.id for agent in agents]:
            await grid.remove_children()
            await grid.mount_all(cards := [Card(agent) for agent in agents])
            next((card for card in cards if card.agent.id == focused), cards[0]).focus()
        for card, agent in zip(self.query(Card), agents, strict=True):
            card.show(agent)
        none_works = not any(agent.is_usable for agent in agents)
        advice = "No agent can be used yet. Follow a card's Recovery line, then press r."
        self.note("advice").show(plain(advice) if none_works else None)

    def on_resize(self, event: events.Resize) -> None:
        self.query_one(Grid).styles.grid_size_columns = max(1, event.size.width // 60)

    def action_step(self, step: int, by_row: bool = False) -> None:
        cards = list(self.query(Card))
        if isinstance(self.focused, Card):
            step *= self.query_one(Grid).styles.grid_size_columns if by_row else 1
            cards[min(max(cards.index(self.focused) + step, 0), len(cards) - 1)].focus()

    def on_switch_changed(self, event: Switch.Changed) -> None:
        self._enable(event.switch.query_ancestor(Card).agent.id, event.value)

    def action_switch(self) -> None:
        if self.focused:
            self.focused.query_one(Switch).toggle()

    @background
    async def _enable(self, agent: str, enabled: bool) -> None:
        await write_in_thread(manage.set_enabled, agent, enabled)

    @background
    async def action_default(self) -> None:
        if agent := self.agent:
            await write_in_thread(manage.set_default, agent.id)
            self.hub.say(f"{agent.label} is the default.")

    @background
    async def action_binary(self) -> None:
        if (agent := self.agent) is None:
            return

        async def save(values: Values) -> None:
            await write_in_thread(manage.set_path, agent.id, values["path"].strip())

        others = plain(f"Also found: {', '.join(agent.shadowed_paths)}") if agent.shadowed_paths else None
        field = Field("path", "Program", agent.binary_path or "", "the path of the executable file")
        await self.hub.ask(Form(f"The binary of {agent.label}", [field], save, button="Use it", intro=others))

    @background
    async def action_probe(self) -> None:
        with self.hub.doing("checking"):
            await read_in_thread(list_agents, refresh=True, shown=True)

    @background
    async def action_diagnostics(self) -> None:
        with self.hub.doing("collecting"):
            report = await read_in_thread(diagnose, has_unreadable_sessions=has_unreadable_sessions)
            await self.hub.copy(report.markdown, "doctor.md")
