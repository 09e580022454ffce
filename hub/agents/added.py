"""The detector of an ACP agent that the settings add. Its command is unknown, so it is never probed."""

from adapters.detection import Findings, Machine, Problem, all_capabilities

PROGRAM = None


def examine(machine: Machine) -> Findings:
    return Findings(
        login_problem=Problem(
            reason="It was added by its command, so aahub controls only the calls that it asks about.",
            impact="What it does without asking is outside the access level.",
            recovery="Set the agent itself to ask before it edits a file or runs a command.",
        ),
        connection_modes=["acp"],
        capabilities=all_capabilities(open_native_ui=False),
    )
