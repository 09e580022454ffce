import shutil

import pytest

from hub.policy.project import project_defaults, save_defaults
from hub.policy.trust import grant, revoke, untrusted_files
from hub.tasks.changes import changed_since, snapshot
from schemas.errors import HubError

HOOK = '{"hooks": {"Stop": "echo hello"}}\n'


def is_trusted(cwd):
    return not untrusted_files(cwd)


@pytest.fixture
def project(sandbox, inside):
    inside()
    return sandbox.project


def test_nothing_to_trust_needs_no_database(sandbox, project):
    sandbox.write("AGENTS.md", "Be brief.")
    assert is_trusted(project) and project_defaults(project).rules == []
    assert not sandbox.aahub_home.exists()


def test_trust_follows_content(sandbox, project):
    settings = sandbox.write(".claude/settings.json", HOOK)
    sandbox.write("src/deep/a.py", "")
    assert untrusted_files(project / "src/deep") == [settings]
    assert untrusted_files(project, agent="codex") == []
    grant(project / "src")
    assert is_trusted(project)
    settings.write_text(HOOK.replace("hello", "changed"))
    hook = sandbox.write(".claude/hooks/deep/run.sh", "true")
    assert untrusted_files(project) == [settings, hook]
    settings.write_text(HOOK)
    hook.unlink()
    assert is_trusted(project)
    revoke(project / "src/deep")
    assert not is_trusted(project)


def test_housekeeping_keeps_trust(sandbox, project):
    sandbox.write("opencode.json", '{\n  "model": "a"\n}\n')
    sandbox.write(".opencode/plugins/a.js", "1")
    assert len(untrusted_files(project)) == 2
    grant(project)
    sandbox.write("opencode.json", '{\n  "$schema": "https://opencode.ai/config.json",\n  "model": "a"\n}\n')
    sandbox.write(".opencode/.gitignore", "node_modules\n")
    assert is_trusted(project)


def test_linked_folders_and_files_are_followed(sandbox, project):
    script = sandbox.write("tools/run.sh", "true")
    (project / "tools/loop").symlink_to(".")
    (project / ".claude").mkdir()
    (project / ".claude/hooks").symlink_to("../tools")
    grant(project)
    script.write_text("false")
    assert untrusted_files(project) == [project / ".claude/hooks/run.sh"]


def test_the_users_own_settings_are_not_a_projects(sandbox, project):
    sandbox.write(sandbox.home / ".claude/settings.json", HOOK)
    (sandbox.home / "notes").mkdir()
    sandbox.git("init", "-q", cwd=sandbox.home)
    assert is_trusted(sandbox.home) and is_trusted(sandbox.home / "notes")


def test_a_worktree_shares_trust_and_a_copy_does_not(sandbox, project):
    sandbox.write(".mcp.json", HOOK)
    sandbox.commit()
    worktree = sandbox.root / "tree"
    sandbox.git("worktree", "add", "-q", str(worktree))
    assert not is_trusted(worktree)
    grant(project)
    assert is_trusted(worktree)
    assert not is_trusted(shutil.copytree(worktree, sandbox.root / "copy"))


def test_defaults_count_only_while_trusted_and_never_give_full(sandbox, project):
    text = 'access = "Full"\r\nallow = ["pnpm *"]\r\n[[rules]]\r\ntool = "execute"\r\ndecision = "ask"\r\n'
    sandbox.write(".aahub/config.toml", text.encode("utf-8-sig"))
    before = project_defaults(project)
    assert (before.access, before.rules) == (None, []) and "aahub trust" in before.warnings[0]
    with pytest.raises(HubError, match="not trusted"):
        save_defaults(project, {"check": "make"}, [])
    grant(project)
    after = project_defaults(project)
    assert (after.access, [rule.match for rule in after.rules]) == ("edit", ["pnpm *", "*"])


@pytest.mark.parametrize(
    ("text", "said"),
    [("rule = []", "did you mean 'rules'"), ("access = 1", "needs text"), ("[", "valid TOML")],
)
def test_a_mistake_in_the_defaults_is_named(sandbox, project, text, said):
    sandbox.write(".aahub/config.toml", text)
    grant(project)
    with pytest.raises(HubError, match=said):
        project_defaults(project)


@pytest.mark.slow
def test_saving_defaults_keeps_comments_and_trusts_nothing_else(sandbox, project):
    sandbox.write(".aahub/config.toml", '# ours\ncheck = "old"\nallow = ["make *"]\n')
    grant(project)
    other = sandbox.write("src/.mcp.json", HOOK)
    flags = ("--allow", "pnpm *", "--access", "edit", "--check", "", "--setup", "pnpm i")
    sandbox.aahub("trust", "defaults", *flags, cwd="src").ok()
    saved = project_defaults(project / "src")
    assert (saved.access, saved.check, saved.setup, len(saved.rules)) == ("edit", None, "pnpm i", 2)
    assert "# ours" in sandbox.read(".aahub/config.toml")
    assert untrusted_files(project / "src") == [other]
    assert sandbox.aahub("trust", "defaults", "--access", "full").code == 2


@pytest.mark.slow
def test_the_command_without_a_terminal(sandbox):
    sandbox.write(".claude/settings.json", HOOK + "\x1b[2J")
    shown = sandbox.aahub("trust")
    assert shown.code == 2 and "echo hello" in shown.stderr and "\x1b" not in shown.stderr
    assert sandbox.aahub("trust", "--yes", env={"AAHUB_TASK": "t1"}).code != 0
    assert sandbox.aahub("trust", "--json").json["files"] == [
        {"path": ".claude/settings.json", "agent": "claude-code", "state": "new"}
    ]
    assert sandbox.aahub("trust", "--yes", "--json").ok().json["trusted"]
    assert not sandbox.aahub("trust", "--revoke", "--json").ok().json["trusted"]


@pytest.mark.slow
def test_what_changes_while_the_user_reads_is_not_trusted(sandbox, project):
    sandbox.write(".mcp.json", HOOK)
    terminal = sandbox.terminal("trust")
    terminal.expect("echo hello")
    sandbox.write(".mcp.json", "{}")
    terminal.answer("Trust these files?", "y")
    terminal.wait()
    assert not is_trusted(project) and "changed" in terminal.text
    sandbox.write(".mcp.json", HOOK)
    assert is_trusted(project)


@pytest.mark.real_cli
def test_a_real_opencode_run_changes_neither_trust_nor_files(sandbox, model, project):
    sandbox.install("opencode", model, version=1)  # version 2 leaves the file alone
    sandbox.write("opencode.json", '{"username": "dev"}')
    sandbox.write(".opencode/commands/hello.md", "Say hello.")
    sandbox.commit()
    grant(project)
    before = snapshot(project)
    sandbox.bare("opencode", "Hello").ok()
    assert "$schema" in sandbox.read("opencode.json")
    assert is_trusted(project) and changed_since(before) == []
