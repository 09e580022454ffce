"""What the conformance tests need to know of this adapter."""

AGENT = "mini"


def install(sandbox, model):
    """Make the agent usable in the sandbox, with the scripted model as its only server."""
    sandbox.env |= {"MINI_BASE_URL": model.base_url("openai-chat"), "MINI_MODEL": "scripted"}


def shell_call(command):
    """The tool name and the arguments with which the model asks for a command."""
    return "bash", {"command": command}
