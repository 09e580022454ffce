"""Leaves the evidence by which `aahub agents` knows that the hooks run."""

from adapters.hooks.moments import Answer, Moment
from hub.config.hook_files import last_run_file, write_hook_file


def handle(moment: Moment, answer: Answer) -> None:
    write_hook_file(last_run_file(moment.session.agent), "")
