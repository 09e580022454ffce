"""Access levels, rules, and the decisions that answer a tool call."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal

from schemas.codec import Record, record
from schemas.tools import ToolCall

Access = Literal["read", "ask", "edit", "full"]
ACCESS_LEVELS: tuple[Access, ...] = ("read", "ask", "edit", "full")

Verdict = Literal["allow", "ask", "deny"]
VERDICTS: dict[str, Verdict] = {"allow": "allow", "ask": "ask", "deny": "deny"}
DecisionKind = Literal["approve", "reject", "edit"]
Decider = Literal["user", "agent", "policy", "timeout", "nobody"]

NO_REASON = "The user rejected this call."
NOBODY_TO_ASK = "This needs the user's approval, and nobody can be asked."
NOBODY_ANSWERS = (
    "Nobody can answer during this task. Go on with the most reasonable assumption and say which,"
    " or end your turn with the question."
)

UNATTENDED_APPROVAL_TIMEOUT = 300.0
"""Seconds that a request waits under RPC, MCP or a schedule, where the user may never see it."""


def lower_access(first: Access, second: Access) -> Access:
    return min(first, second, key=ACCESS_LEVELS.index)


@record
class Rule(Record):
    """`match` is a glob on the command, path or URL of a call to `tool`.

    A call that the globs in `unless` wholly cover is exempt, so a `deny` rule with them means "only these".
    """

    tool: str
    match: str = "*"
    decision: Verdict
    unless: list[str] = field(default_factory=list)
    # Set by aahub on a rule from a settings file: that file, and the one agent that it binds.
    source: str | None = field(default=None, compare=False)
    agent: str | None = None
    # Set on one from `aahub rules`: the user's words, which a refused call is given.
    reason: str | None = field(default=None, compare=False)


def escape_glob(text: str) -> str:
    """A rule's pattern that matches just this text."""
    return re.sub(r"[*?\[]", r"[\g<0>]", text)


def with_restrictions(rules: list[Rule], others: list[Rule]) -> list[Rule]:
    """`rules`, and those of `others` that deny or ask."""
    joined = list(rules)
    for rule in others:
        if rule.decision != "allow" and rule not in joined:
            joined.append(rule)
    return joined


def binding(rules: list[Rule], agent: str | None) -> list[Rule]:
    """Those that apply to this agent. With None, those that apply to all."""
    return [rule for rule in rules if rule.agent in (None, agent)]


@dataclass(slots=True)
class PolicyFile(Record):
    rules: list[Rule]


@record
class Option(Record):
    label: str
    description: str = ""


@record
class Question(Record):
    """Any words answer it. The options are the agent's suggestions, and with `multiple` several can hold."""

    text: str
    options: list[Option] = field(default_factory=list)
    multiple: bool = False

    @property
    def is_numbered(self) -> bool:
        """Whether a number picks an option. Among options such as `2 days`, it is an answer by itself."""
        return not any(character.isdigit() for option in self.options for character in option.label[:1])

    def meant_by(self, typed: str) -> str:
        """The answer, with the options' labels in place of their numbers."""
        labels = {str(number): option.label for number, option in enumerate(self.options, 1)}
        picked = typed.replace(",", " ").split()
        if picked and self.is_numbered and {*picked} <= labels.keys() and (self.multiple or len(picked) == 1):
            return ", ".join(labels[number] for number in picked)
        return typed.strip()

    @property
    def with_options(self) -> str:
        return f"{self.text} {' / '.join(option.label for option in self.options)}"


@record
class Approval(Record):
    """A call that waits for the user. `name` is the subagent that asks.

    With a `question` it waits for an answer. A decision without one has the agent decide for itself.
    """

    id: str
    tool_call: ToolCall
    allowed_decisions: list[DecisionKind] = field(default_factory=list)
    name: str | None = None
    question: Question | None = None


@record
class Decision(Record):
    """`always` approves the same call for the rest of the task, and `for_project` for the project.

    `answer` is the user's, to a question.
    """

    decision: DecisionKind
    edited_args: dict[str, Any] | None = None
    feedback: str | None = None
    always: bool = False
    by: Decider = "user"
    answer: str | None = None
    for_project: bool = False

    @property
    def by_user(self) -> bool:
        """Whether `feedback` is in the user's own words."""
        return self.by == "user" and self.feedback not in (None, NO_REASON)


@record
class ProjectFile(Record):
    """Settings or code that a project brings for `agent`. `path` is from the project's folder."""

    path: str
    agent: str
    state: Literal["trusted", "new", "changed"]


@record
class AllowRule(Record):
    """From a CLI's settings file `source`, or else a kept approval. It holds once it is `agreed`."""

    rule: Rule
    source: str | None
    everywhere: bool
    agreed: bool


@record
class TrustReport(Record):
    """A project that brings no such file has nothing to trust, and counts as trusted."""

    project: str
    trusted: bool
    files: list[ProjectFile]
    allow_rules: list[AllowRule] = field(default_factory=list)
