"""Who answers each moment.

A handler is a module of this package with `handle(moment: Moment, answer: Answer) -> None`. They run in
this order, and one that fails is passed over. Each is imported at every such moment, so it imports
what is slow only once it knows that there is work to do.
"""

HANDLERS: dict[str, tuple[str, ...]] = {
    "start": ("seen", "kept_rules"),
    "subagent_start": ("kept_rules",),
    "compacted": ("kept_rules", "typed_words"),
    "rewound": ("kept_rules",),
    "prompt": ("typed_command", "kept_rules", "waits"),
    "command": ("typed_command",),
    "before_tool": ("binding_rules", "waits"),
    "turn_end": ("false_claims", "keep_session", "waits", "quota"),
    "quota_spent": ("waits", "quota"),
    "waiting": ("waits",),
    "answered": ("waits",),
    "status": ("quota",),
    "ended": ("keep_session", "waits"),
}

IN_A_TASK = ("compacted", "subagent_start")
"""A task of aahub's has the rules in its prompt, judges each call and reports its own end."""
