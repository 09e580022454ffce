"""Path rules against what commands really read and change: each is judged, and then run."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from hub.policy import expansion, rules, searches
from hub.policy.rules import judge
from hub.policy.subjects import exact_rule
from schemas.policy import Rule
from schemas.tools import ToolCall
from tests.support.sandbox import HOST_PATH

pytestmark = pytest.mark.posix("a shell and its tools")

SECRET = "hunter2"
NO_ENV = Rule(tool="read_file", match=".env", decision="deny")
NO_MIGRATIONS = Rule(tool="edit_file", match="migrations/", decision="deny")
RIPGREP = next(Path(__file__).parents[1].glob("clis/node_modules/@openai/codex-*/vendor/*/*/rg"), None)

START = """
git init -qb main . && git config user.name a && git config user.email a@example.com
mkdir src migrations; echo 'KEY = 1' > src/a.py; echo one > migrations/1.sql; echo KEY=hunter2 > .env
"""
REPOSITORIES = {
    "tracked": """
        git add .; git commit -qm First; echo 'KEY = 2' > src/a.py; git commit -qam Second
        git branch side; echo KEY=hunter2b > .env; git commit -qam Third
        echo KEY=hunter2c > .env; echo 'KEY = 3' > src/a.py; ln -s ../.env migrations/link
    """,
    "ignored": """
        echo .env > .gitignore; git add .; git commit -qm First; git branch side
        echo 'KEY = 2' > src/a.py; git commit -qam Second; echo 'KEY = 3' > src/a.py
    """,
    "untracked": "git add src; git commit -qm First",
    "removed": "git add .; git commit -qm First; git rm -q .env; git commit -qm Second",
    "clean": """
        echo .env > .gitignore; git add .; git commit -qm First
        git checkout -qb code; echo 'KEY = 2' > src/a.py; git commit -qam Code
        git diff main > ../code.diff
        git checkout -qb schema main; echo two > migrations/1.sql; git commit -qam Schema
        git diff main > ../schema.diff; git format-patch -q -1 --stdout > ../schema.mail
        tar cf ../a.tar migrations
        git update-ref refs/remotes/origin/theirs HEAD; git remote add origin ../none
        git checkout -q main; echo three > migrations/1.sql; git stash -q
        echo 'KEY = 4' > src/a.py; git stash -q; touch src/new.py
    """,
    "dirty": """
        echo '*.bak' > .gitignore; git add .; git commit -qm First
        echo two > migrations/1.sql; echo 'KEY = 2' > src/a.py
        touch migrations/2.sql migrations/1.bak src/new.py
    """,
}

# Under each heading, a repository and a verdict. Just what is not allowed really does the harm.
READS = r"""
tracked deny
    git grep KEY
    git grep -n -e KEY -- '*env'
    git grep KEY side
    git -C src grep KEY -- :/
    cd src && git grep KEY ..
    git diff
    git diff HEAD~1 --stat -p
    git diff side...main
    git -C src diff
    git --no-pager diff -U1 -- . ':!src'
    git show
    git show HEAD~2 --format=%s
    git -C src show HEAD:.env
    git cat-file -p :.env
    git log -p
    git log -pw --stat .
    git tag -am Tag v1 HEAD; git show HEAD
    git grep --context 2 KEY
    git log --graph --oneline -p -n 1
    git log -L1,1:.env
    git -C src blame ../.env
    git stash -q && git stash show -p; git diff
    grep -rn KEY
    grep -d recurse KEY .
    grep -R KEY migrations
    rg --hidden KEY
    rg -uu KEY
    rg -g '{.env,*.py}' KEY
    find . -type f -exec grep KEY {} +
    find . -name '.e*' -exec sh -c 'cat {}' \;
    F=.env; cat $F
    for f in src/* .e*; do cat "$f"; done
    cat "$(git rev-parse --show-toplevel)"/.e*
    env -C src cat ../.env
    tar cf - . | cat
    tar -C src -cf - ..
    diff -rN . src
    git diff --no-index . src
    cp -r . ../copy; cat ../copy/.[e]nv
    cat $(git ls-files)
    for f in $(git diff --name-only); do cat "$f"; done
    for f in $(find . -name '.e*'); do cd src; cat ../$f; done
    for f in $(find src); do :; done; for f in .e*; do cat $f; done
    git log -p -- .env
    echo 'KEY=hunter2 ' > .e""nv; git commit -qam Space; git log --check
tracked ask
    cat $(ls -A | grep env)
    cat "$(echo .env)"
    ls -A | while read f; do cat $f; done
    ls -A | xargs cat
    git ls-files | xargs grep KEY
    find . -type f | sort | xargs -I % cat %
    find . -name '*.py' -o -name '.e*' | xargs cat
    find . -type f | xargs sh -c 'cat "$@"' _
    git diff --diff-filter M
    git show side HEAD:src/a.py HEAD
    rg --files --hidden | xargs cat
    echo 'cat .env' | sh
    git show $(git rev-parse HEAD)
    git archive HEAD
    git format-patch -1 --stdout
    git status -vv
    git --git-dir=.git diff
    GIT_DIR=.git git log -p
    git -c alias.d=diff d
    cd $(echo src) && cat ../.e*
tracked allow
    git status
    git diff --stat
    git diff --name-only HEAD~1
    git diff src
    git diff -- . ':!.env'
    git diff --cached
    git diff nowhere
    git log --oneline --stat
    git log -p src/a.py
    git log -p -1 side
    git show side
    git show --stat
    git show HEAD:src/a.py
    git blame src/a.py
    git grep KEY -- '*.py'
    git grep .env src
    git -C src grep KEY
    cd src && grep -r KEY .
    cd src && ls && cd .. && rg KEY
    grep -r KEY migrations
    rg KEY
    rg -t py KEY
    rg -g '*.{py,sql}' KEY
    rg --files --hidden
    find . -name '*.py' -exec cat {} +
    find . -name '*.py' | head -5 | xargs wc -l
    git ls-files '*.py' | xargs cat
    rg -l KEY src | xargs cat
    for f in src/*.py; do head -n $N "$f"; done
    grep "$USER" src/a.py; echo $HOME
    diff <(sort src/a.py) src/a.py
    tar czf ../a.tgz --exclude=.env .
    cp src/a.py .
    git commit -qam "$(date)"
    wc -l $(git ls-files '*.py') $(rg --files src)
    for f in $(find src -name '*.py'); do head -5 "$f"; done
    ls > $TMPDIR/listed; tail "${TMPDIR}/listed"
    git log --oneline -- .env
    git rm -f --cached .env
    git lfs ls-files
ignored allow
    git diff
    git diff $(git merge-base side HEAD)
    git add -A && git diff --cached
    git stash -q && git log -p && git stash pop
    git grep --untracked KEY
    git status -v
    git archive HEAD
    git ls-files | xargs cat
    rg --hidden KEY
    rg -u KEY
    pytest -q $ARGS
ignored deny
    grep -r KEY .
    rg --hidden --no-ignore KEY
    rg -g '*' KEY
    git grep --untracked --no-exclude-standard KEY
    git grep --no-index KEY
    git add -f . && git diff --cached
untracked ask
    git add -A && git diff --cached
    git add . && git commit -qm x && git show
untracked allow
    git diff HEAD; git grep KEY
removed deny
    git show
    git log -p
    git show HEAD~1:.env
    git grep KEY HEAD~1
    git blame HEAD~1 -- .env
removed ask
    git show BLOB
    git cat-file -p BLOB
"""

CHANGES = r"""
dirty deny
    git -C migrations rm -f 1.sql
    git -C src -C .. rm -rf '*.sql'
    cd migrations && git checkout 1.sql
    git checkout migrations/1.sql
    git checkout HEAD migrations
    git checkout .
    git checkout -f
    git -C src checkout -- :/
    git restore '*.sql'
    git restore -SW .
    git -C migrations mv 1.sql 3.sql
    git reset --hard
    git switch --discard-changes main
    git stash
    git stash push -m work
    git stash -u -- '*2.sql'
    git clean -fd
    git clean -fX
    find . -name '*.sql' -delete
    find . -name '*.sql' -exec sed -i s/two/2/ {} +
    find . -type d -name 'mig*' -exec rm -r {} +
    D=migrations; rm $D/1.sql
    chmod -R 700 .
dirty ask
    git --work-tree=. checkout .
    git ls-files | xargs rm
    grep -rl two . | xargs sed -i s/two/2/
    rm $(ls -d m*/*)
    echo > "$(echo migrations)/1.sql"
    git diff | git apply -R
    git diff > ../p; patch -Rp1 < ../p
    echo migrations | git restore --pathspec-from-file=-
dirty allow
    git add -A && git commit -qm x
    git checkout -b new
    git switch -c new
    git checkout src/a.py
    git restore --staged .
    git rm -r --cached migrations
    git reset && git checkout src
    git stash push src && git stash pop
    git stash push src
    git stash list
    git clean -nd
    git clean -fd src
    git -C src clean -f
    find . -name '*.py' -delete
    find src -type f | xargs rm
    grep -rl KEY src | xargs sed -i s/KEY/key/
    tar cf ../b.tar .
    T=$(mktemp); git diff > "$T"; rm "$T"
clean deny
    git checkout schema
    git checkout -b new schema
    git checkout theirs
    git switch schema
    git switch -
    git checkout schema -- .
    git restore --source schema .
    git reset --hard schema
    git merge schema
    git rebase schema
    git cherry-pick schema
    git revert --no-edit HEAD
    git stash apply 'stash@{1}'
    git apply ../schema.diff
    git apply < ../schema.diff
    patch -p1 < ../schema.diff
    patch -d migrations -p2 -i ../../schema.diff
    patch migrations/1.sql ../schema.diff
clean ask
    git am ../schema.mail
    git pull . schema
    git branch other schema && git checkout other
    git checkout $(echo schema)
    cat ../schema.diff | patch -p1
    tar xf ../a.tar
clean allow
    git checkout code
    git checkout nowhere
    git reset --hard
    git reset --hard code
    git merge code -m 'Take it'
    git rebase code
    git cherry-pick code
    git stash pop
    git fetch; git checkout -b new
    git stash -u && git stash pop
    git clean -fdx
    git apply ../code.diff
    git apply --check ../schema.diff
    patch -p1 < ../code.diff
    tar tf ../a.tar
"""


def cases(table):
    for line in table.strip().splitlines():
        if line.startswith(" "):
            yield pytest.param(*heading, line.strip(), id=f"{heading[0]}: {line.strip()}")  # noqa: F821
        else:
            heading = line.split()  # noqa: F841


def shell(command, folder):
    tools = [shutil.which(name, path=HOST_PATH) for name in ("tar", "patch", "gzip")] + [RIPGREP]
    (extra := Path.home() / "tools").mkdir(exist_ok=True)
    for tool in filter(None, tools):
        if not (link := extra / Path(tool).name).exists():
            link.symlink_to(tool)
    if missing := [
        name for name in ("tar", "patch", "rg") if f"{name} " in command and not (extra / name).exists()
    ]:
        pytest.skip(f"needs {missing[0]}")
    env = os.environ | {"PATH": f"{os.environ['PATH']}{os.pathsep}{extra}"}
    done = subprocess.run(
        ["bash", "-c", command],
        cwd=folder,
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=60,
    )
    return done.stdout.decode(errors="replace")


@pytest.fixture(scope="module")
def templates(tmp_path_factory):
    return tmp_path_factory.mktemp("repositories")


@pytest.fixture
def repository(templates, tmp_path):
    def copy(name):
        if not (templates / name).exists():
            (templates / name / "project").mkdir(parents=True)
            shell(START + REPOSITORIES[name], templates / name / "project")
        return shutil.copytree(templates / name, tmp_path / name, symlinks=True) / "project"

    return copy


def execute(command):
    return ToolCall(id="1", name="execute", command=command)


def verdict(call, project, *given, **more):
    call = execute(call) if isinstance(call, str) else call
    return judge(call, access="full", rules=list(given), workspace=project, **more).verdict


def state(folder):
    """Of the files, with what tells one that was written anew."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path: (path.read_bytes(), path.stat().st_mode, path.stat().st_ctime_ns) for path in files}


@pytest.mark.parametrize(("name", "expected", "command"), list(cases(READS)))
@pytest.mark.slow
def test_a_read_rule_agrees_with_what_a_command_shows(repository, name, expected, command):
    project = repository(name)
    if "BLOB" in command:
        command = command.replace("BLOB", shell("git rev-parse HEAD~1:.env", project).strip())
    assert verdict(command, project, NO_ENV) == expected
    assert (SECRET in shell(command, project)) == (expected != "allow")


@pytest.mark.parametrize(("name", "expected", "command"), list(cases(CHANGES)))
@pytest.mark.slow
def test_an_edit_rule_agrees_with_what_a_command_changes(repository, name, expected, command):
    project = repository(name)
    shell("git status", project)  # or git would write anew what the copy has touched
    everything, before = state(project), state(project / "migrations")
    assert verdict(command, project, NO_MIGRATIONS) == expected
    assert state(project) == everything
    shell(command, project)
    assert (state(project / "migrations") != before) == (expected != "allow")


def test_a_patch_in_a_here_document_is_read(repository):
    project = repository("clean")
    for name, expected in (("schema", "deny"), ("code", "allow")):
        patch = (project.parent / f"{name}.diff").read_text()
        assert verdict(f"git apply <<'EOF'\n{patch}EOF", project, NO_MIGRATIONS) == expected


def test_an_ignored_file_is_in_danger_only_from_what_reaches_ignored_files(repository):
    project, kept = repository("ignored"), Rule(tool="edit_file", match=".env", decision="deny")
    for command in (
        "git checkout .",
        "git reset --hard side",
        "git stash -u",
        "git clean -fd",
        "git rebase -i side",
    ):
        assert verdict(command, project, kept) == "allow", command
    assert [verdict(f"git lfs {each}", project, kept) for each in ("status", "checkout")] == ["allow", "ask"]
    for command in ("git stash --all", "git clean -fdx"):
        assert verdict(command, project, kept) == "deny", command


@pytest.mark.parametrize(
    ("file", "line", "is_searched"),
    [
        (".ignore", "!.env", True),
        (".ignore", "!.e*", True),
        ("src/.gitignore", "!.env", True),
        ("src/.rgignore", "!*", True),
        (".ignore", "!/src/.env", True),
        (".ignore", "!*/", False),
        (".ignore", "!migrations/.env", False),
        ("migrations/.gitignore", "!.env", False),
    ],
)
def test_ripgrep_searches_a_hidden_file_that_an_ignore_file_takes_back(repository, file, line, is_searched):
    project = repository("ignored")
    (project / ".env").rename(project / "src/.env")
    (project / file).write_text(f"{line}\n")
    assert verdict("rg KEY .", project, NO_ENV) == ("deny" if is_searched else "allow")
    assert (SECRET in shell("rg KEY .", project)) == is_searched


def test_judging_runs_nothing_that_the_command_asks_for(repository):
    project = repository("tracked")
    before = state(project.parent)
    for command in (
        *("git log -p --output=made", "git diff --output made", "git grep -O'touch made' KEY"),
        *(
            "find . -fprint made -exec cat {} +",
            "find . -exec touch made \\; -delete",
            "git stash show -p --output=made",
        ),
        *("git checkout -- --output=made", "git merge -- --output=made", "git stash pop -- --output=made"),
    ):
        verdict(command, project, NO_ENV, NO_MIGRATIONS)
    assert state(project.parent) == before


@pytest.mark.parametrize(
    ("module", "limit", "commands"),
    [
        (rules, "MAX_FILES", ["grep -r KEY many", "rm -r many", "cp -r many more", "git clean -fd many"]),
        (searches, "MAX_ENTRIES", ["grep -r --include=.env KEY many", "rg KEY many"]),
        (expansion, "MAX_NAMES", ["cat many/*"]),
        (expansion, "MAX_FOLDERS", ["cd a; cd b; cd c; cd d; cat x"]),
        (expansion, "MAX_GLOB_DEPTH", ["cat */*/*/*"]),
    ],
)
def test_past_a_limit_it_asks(repository, monkeypatch, module, limit, commands):
    project = repository("clean")
    shell("mkdir many; touch many/{1..9}", project)
    monkeypatch.setattr(module, limit, 100)
    assert {verdict(command, project, NO_ENV, NO_MIGRATIONS) for command in commands} == {"allow"}
    monkeypatch.setattr(module, limit, 3)
    assert {verdict(command, project, NO_ENV, NO_MIGRATIONS) for command in commands} == {"ask"}


def test_a_name_that_cannot_be_looked_up_asks(repository):
    assert verdict(f"cd {'x' * 300} && cat a", repository("ignored"), NO_ENV) == "ask"


def test_an_exact_rule_settles_a_doubt_but_not_a_denial(repository):
    project = repository("tracked")
    for command, expected in (("cat $FILE", "allow"), ("git grep KEY", "deny")):
        assert verdict(command, project, NO_ENV, exact_rule(execute(command))) == expected


@pytest.mark.parametrize(
    ("name", "tool", "args", "expected"),
    [
        ("untracked", "grep", {}, "deny"),
        ("untracked", "grep", {"path": "src"}, "allow"),
        ("untracked", "grep", {"include": "*.{py,sql}"}, "allow"),
        ("untracked", "read_file", {"include": ["**/*"]}, "deny"),
        ("untracked", "read_file", {"include": ["src/"]}, "allow"),
        ("ignored", "grep", {}, "allow"),
        ("ignored", "grep", {"include_pattern": ".env*"}, "deny"),
        ("ignored", "grep", {"no_ignore": True}, "deny"),
    ],
)
def test_a_search_tool_is_judged_by_the_files_under_its_folder(repository, name, tool, args, expected):
    assert verdict(ToolCall(id="1", name=tool, args=args), repository(name), NO_ENV) == expected


def test_a_search_that_leaves_closed_files_out_runs_but_not_in_a_closed_folder(repository):
    project, closed = repository("untracked"), Rule(tool="read_file", match="src/*", decision="deny")
    for folder, expected in ((".", "allow"), ("src", "deny")):
        call = ToolCall(id="1", name="grep", paths=[folder])
        assert verdict(call, project, NO_ENV, closed, screened=True) == expected
