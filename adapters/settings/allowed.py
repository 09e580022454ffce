"""What the adapters share to say a CLI's own allow rules as aahub's, and never more widely."""

import re

from schemas.policy import Rule

Allowed = Rule | str
"""A rule, or an entry as it is written, if no rule of aahub's keeps to it."""


def on_command(glob: str, entry: str) -> Allowed:
    """One that names no program is that CLI's access level, and no rule."""
    names_program = glob.strip() and not re.match(r"\s*[*?]", glob)
    return Rule(tool="execute", match=glob.strip(), decision="allow") if names_program else entry


def on_mcp_tool(name: str, agent: str) -> Rule:
    """Another CLI's server of the same name may be another program."""
    return Rule(tool=name, decision="allow", agent=agent)
