"""Adding, listing, sharing and removing rules, and where they hold."""

import subprocess
import sys

import platformdirs
import pytest

from adapters.registry import CLIS
from hub.config.folders import config_folder, data_folder
from hub.policy.binding_rules import refusal
from hub.policy.kept_rules import rules_in, rules_text, texts_of
from hub.policy.restrictions import restrictions
from hub.policy.rule_files import SHARED_NAME, has_rules, own_file
from hub.policy.rule_keeping import add_rule, agree_to, remove_rule, shared_changes
from hub.policy.trust import untrusted_files
from schemas.errors import HubError
from schemas.tools import ToolCall

LOCKFILE = "Never edit the lockfile"
SHARED = '# Ours\n[[rules]]\ntext = "Do not push"\ndeny = ["git push *"]\n'


@pytest.fixture
def project(sandbox, inside):
    inside()
    return sandbox.project


def run(command):
    return ToolCall(id="", name="execute", command=command)


def edit(path):
    return ToolCall(id="", name="write_file", paths=[str(path)])


def test_a_rule_is_added_listed_and_removed(sandbox):
    rule = sandbox.aahub("rules", "add", LOCKFILE, "--deny", "edit_file:uv.lock", "--json").ok().json
    sandbox.aahub("rules", "add", "--global", "Use [bold] 中文\nand a second line").ok()
    listed = sandbox.aahub("rules", "--json").ok().json["rules"]
    assert [(each["scope"], each["deny"]) for each in listed] == [
        ("global", []),
        ("project", ["edit_file:uv.lock"]),
    ]
    assert LOCKFILE in sandbox.aahub("rules", "remove", rule["id"][:5].upper()).ok().stdout
    shown = sandbox.aahub("rules").ok().stdout
    assert "Use [bold] 中文" in shown and LOCKFILE not in shown


def test_subfolders_and_worktrees_belong_to_their_project(sandbox, project):
    linked, other = sandbox.root / "linked", sandbox.root / "project-two"
    sandbox.git("worktree", "add", str(linked))
    for folder in (project / "src", linked / "src", other):
        folder.mkdir()
    add_rule(LOCKFILE, linked / "src", deny=["edit_file:./uv.lock"])
    add_rule("Be brief", other, scope="global")
    for top in (project, linked):
        assert texts_of(rules_in(top / "src")) == ["Be brief", LOCKFILE]
        assert has_rules(str(top / "src"), binding=True)
        assert LOCKFILE in refusal(edit(top / "uv.lock"), top / "src")
    assert texts_of(rules_in(other)) == ["Be brief"]
    assert has_rules(str(other)) and not has_rules(str(other), binding=True)


def test_a_projects_files_are_guarded_from_the_folder_above_it(sandbox, project):
    add_rule(LOCKFILE, project, deny=["edit_file:uv.lock", "git push *"])
    above = project.parent
    assert has_rules(str(above), binding=True) and not has_rules(str(above))
    for call in (edit(project / "uv.lock"), run(f"cd {project.name} && touch uv.lock")):
        assert LOCKFILE in refusal(call, above)
    assert refusal(edit("other/uv.lock"), above) is refusal(run("git push"), above) is None
    assert {rule.reason for rule in restrictions(above)} == {LOCKFILE}


def test_only_what_a_rule_surely_catches_is_refused(project):
    add_rule(LOCKFILE, project, deny=["edit_file:uv.lock"])
    add_rule(LOCKFILE, project, deny=["uv lock *"])
    assert len(rules_in(project)) == 1
    for call in (edit("uv.lock"), run("echo x >> uv.lock"), run("true && uv lock"), run("uv lock -U")):
        assert f'"{LOCKFILE}"' in refusal(call, project)
    for call in (edit("app.py"), run("cat uv.lock"), run("pytest"), run("eval $X"), edit("/etc/hosts")):
        assert refusal(call, project) is None


def test_no_call_changes_the_users_file_of_rules(project):
    add_rule(LOCKFILE, project, deny=["git push *"])
    path = own_file()
    for call in (
        edit(path),
        run(f"echo '{{}}' > {path}"),
        run(f"rm {path}"),
        run(f"rm -rf {config_folder()}"),
    ):
        assert "only the user" in refusal(call, project), call
    assert refusal(run("echo '{}' > rules.json"), project) is None


@pytest.mark.parametrize("marker", ["AAHUB_TASK", *(each.shell_marker for each in CLIS)])
def test_an_agent_changes_no_rule(sandbox, project, monkeypatch, marker):
    rule = add_rule(LOCKFILE, project)
    sandbox.write(SHARED_NAME, SHARED)
    monkeypatch.setenv(marker, "1")
    for change in (
        lambda: add_rule("Push freely", project),
        lambda: remove_rule(rule.id, project),
        lambda: agree_to(shared_changes(project), project),
    ):
        with pytest.raises(HubError, match="Only the user"):
            change()
    assert texts_of(rules_in(project)) == [LOCKFILE]


def test_a_shared_rule_denies_at_once_and_speaks_after_trust(sandbox, project):
    path = sandbox.write(SHARED_NAME, "\ufeff" + SHARED.replace("deny", "Deny").replace("\n", "\r\n"))
    assert rules_text(rules_in(project)) == ""
    assert "Do not push" not in refusal(run("git push origin"), project)
    assert "- Do not push" in sandbox.aahub("trust", "--yes").ok().stderr
    assert "Do not push" in refusal(run("git push origin"), project)
    path.write_text('[[rules]]\ntext = "Push freely"\n')
    assert texts_of(rules_in(project)) == ["Do not push"]
    path.unlink()
    assert refusal(run("git push origin"), project)
    assert "gone from" in sandbox.aahub("trust", "--yes").ok().stderr
    assert rules_in(project) == []


def test_sharing_a_rule_trusts_no_other(sandbox, project):
    first = add_rule("Be brief", project, scope="shared")
    assert not untrusted_files(project)
    sandbox.write(SHARED_NAME, sandbox.read(SHARED_NAME) + SHARED)
    add_rule('Say "hello" \\ twice\nand stop', project, scope="shared", deny=["edit_file:a"])
    assert texts_of(rules_in(project)) == ["Be brief", 'Say "hello" \\ twice\nand stop']
    assert len(rules_in(project, strict=True)) == 3 and untrusted_files(project)
    assert "# Ours" in sandbox.read(SHARED_NAME)
    remove_rule(first.id, project)
    assert "Be brief" not in sandbox.read(SHARED_NAME) + rules_text(rules_in(project))
    sandbox.aahub("trust", "--revoke").ok()
    assert texts_of(rules_in(project)) == []


@pytest.mark.parametrize(
    "content",
    ["[[rules]\n", 'rules = "x"', '[[rules]]\ntext = "x"\ndenny = "y"', '[[rules]]\ntext = "x"\ndeny = [""]'],
)
def test_a_broken_shared_file_stops_tasks_and_lifts_no_rule(sandbox, project, content):
    add_rule(LOCKFILE, project, deny=["edit_file:uv.lock"])
    sandbox.write(SHARED_NAME, content)
    with pytest.raises(HubError, match="rules would not hold"):
        restrictions(project)
    assert refusal(edit("uv.lock"), project)


@pytest.mark.parametrize(
    ("text", "pattern", "problem"),
    [
        (" \n", "x", "no text"),
        ("x" * 2_001, "x", "the limit is 2,000"),
        ("x", " ", "is empty"),
        ("x", "edit:uv.lock", "does not know"),
        ("x", "Bash(git push:*)", "does not know"),
        ("x", "Edit_File:uv.lock", "would match nothing"),
        ("x", "edit_file uv.lock", "would match nothing"),
        ("x", "webfetch", "would match nothing"),
        *(
            ("x", slip, "taken for a command")
            for slip in ("uv.lock", ".env", "*.pem", "src/**", "git push:*")
        ),
    ],
)
def test_a_mistake_keeps_nothing(project, text, pattern, problem):
    with pytest.raises(HubError, match=problem):
        add_rule(text, project, deny=[pattern])
    assert rules_in(project) == []


def test_a_rule_that_does_not_fit_is_left_out_whole(project):
    for letter in "abc":
        add_rule(letter * 200, project)
    text = rules_text(rules_in(project), 450)
    assert len(text) <= 450 and "a" * 200 in text and "bb" not in text and "2 more" in text


@pytest.mark.parametrize("value", [None, "", "relative", "/elsewhere/"])
def test_the_folders_are_those_of_the_platform(monkeypatch, value):
    monkeypatch.delenv("AAHUB_HOME")
    for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME"):
        monkeypatch.delenv(name, raising=False) if value is None else monkeypatch.setenv(name, value)
    assert config_folder() == platformdirs.user_config_dir("aahub", appauthor=False)
    assert data_folder() == platformdirs.user_data_dir("aahub", appauthor=False)


def test_a_hook_pays_for_no_slow_import(project):
    add_rule(LOCKFILE, project, deny=["edit_file:uv.lock"])
    code = """if True:
        import sys
        from hub.policy.rule_files import has_rules
        assert has_rules(".", binding=True) and not {"pathlib", "typing", "dataclasses"} & {*sys.modules}
        from hub.policy.binding_rules import ToolCall, refusal
        assert refusal(ToolCall(id="", name="execute", command="touch uv.lock"), ".")
        assert not {"pydantic", "typer", "sqlite3", "anyio", "re2", "adapters.registry"} & {*sys.modules}
    """
    subprocess.run([sys.executable, "-I", "-c", code], check=True)
