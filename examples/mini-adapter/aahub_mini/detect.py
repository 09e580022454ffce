"""Whether the agent is usable."""

from adapters.detection import Findings, Machine, all_capabilities

PROGRAM = None  # it runs inside aahub; for a CLI, a `Program` has the hub find and probe it


def examine(machine: Machine) -> Findings:
    is_set_up = machine.env.get("MINI_BASE_URL") and machine.env.get("MINI_MODEL")
    return Findings(
        version="0.1.0",
        login="present" if is_set_up else "missing",
        login_help="Set MINI_BASE_URL and MINI_MODEL.",
        connection_modes=["server"],
        capabilities=all_capabilities(open_native_ui=False),
    )
