"""What differs for a schedule on a Mac, driven on any system."""

import sys
from pathlib import Path

import pytest

from hub.schedules import manage, service_environment
from hub.work.person import Person
from hub.work.scheduling import warnings_for

NOISE = (
    "git: error: couldn't create cache file '/var/folders/x/T/xcrun_db-$$' (errno=Operation not permitted)"
)


@pytest.mark.posix("a shell")
@pytest.mark.parametrize("redirection", ["", "2>&1"])
def test_the_random_names_of_the_sandbox_are_no_change(bench, redirection):
    script = bench.folder / "check.sh"
    schedule = bench.watch("command", f"sh check.sh {redirection}")
    for text, fired in (("same", 0), ("same", 0), ("other", 1)):
        script.write_text(f'echo "{NOISE}" >&2; echo "$TMPDIR/log"; echo {text}', encoding="utf-8")
        bench.run(schedule)
        assert len(bench.started) == fired


def test_a_schedule_in_a_guarded_folder_is_warned_of(bench, monkeypatch):
    free = bench.add()
    watching = bench.watch("file", Path.home() / "Downloads/report.pdf")
    bench.folder = Path.home() / "Documents/app"
    bench.folder.mkdir(parents=True)
    guarded = bench.add()

    def warned(warnings):
        return {(each.split()[2], each.split()[4]) for each in warnings if "Full Disk Access" in each}

    monkeypatch.setattr("hub.work.scheduling.choose", lambda *_, **__: None)
    monkeypatch.setattr(service_environment, "_agent_warnings", lambda _: [])
    for platform, expected in (
        ("linux", set()),
        ("darwin", {(watching, "~/Downloads,"), (guarded, "~/Documents,")}),
    ):
        monkeypatch.setattr(sys, "platform", platform)
        saved = map(manage.get_schedule, (free, watching, guarded))
        assert warned(each for one in saved for each in warnings_for(one, Person())) == expected
        assert warned(service_environment.service_warnings()) == expected
