"""What the tests and benchmarks share: a scripted model and a sandbox. See tests/README.md."""

from tests.support.clis import AGENTS
from tests.support.model import ModelServer, Script
from tests.support.request import Request
from tests.support.sandbox import Result, Sandbox
from tests.support.steps import (
    Call,
    Cut,
    Fail,
    Hang,
    Quota,
    Read,
    Reply,
    Say,
    Shell,
    Think,
    Usage,
    Wait,
    Write,
)
from tests.support.waiting import wait_until

__all__ = [
    "AGENTS",
    "Call",
    "Cut",
    "Fail",
    "Hang",
    "ModelServer",
    "Quota",
    "Read",
    "Reply",
    "Request",
    "Result",
    "Sandbox",
    "Say",
    "Script",
    "Shell",
    "Think",
    "Usage",
    "Wait",
    "Write",
    "wait_until",
]
