import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from briefs.paths import Paths
from briefs.redact import _FINDERS, _hints, redact
from schemas.codec import to_json
from tests.briefs.sessions import brief, call, done, harness, reply, shell, user

S = "Zq7xK2mPv9Lw4Rt8Yb3Nc6Hd1Fg5Js0A"
PEM = "PRIVATE KEY-----"


@pytest.mark.parametrize(
    "form",
    [
        *(
            f"{prefix}{{}}"
            for prefix in (
                "sk-ant-api03-",
                "sk-proj-",
                "ghp_",
                "github_pat_",
                "xoxb-12-",
                "AIza",
                "hf_",
                "glpat-",
            )
        ),
        "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{}",
        f"-----BEGIN RSA {PEM}\n{{}}\nabc=\n-----END RSA {PEM}",
        f"-----BEGIN OPENSSH {PEM}\n{{}}",
        f"{{}}\n-----END {PEM}",
        "postgres://app:p@{}@db/x",
        "https://{}@github.com/a/b",
        "https://x.test/cb?access_token={}&a=1",
        "Authorization: Basic {}",
        "-H 'X-Api-Key: {}'",
        "Cookie: theme=dark; sid={}",
        "export AWS_SECRET_ACCESS_KEY={}",
        "PGPASSWORD='a {}' psql",
        "STRIPE_KEY={}",
        "SECRET_KEY_BASE = {}",
        '{{"clientSecret": "{}"}}',
        '{{\\"password\\":\\"{}\\"}}',
        "db:\n  password: {}",
        "token: |\n  {}",
        "<password>{}</password>",
        'api_key: str = "{}"',
        "- name: DB_PASSWORD\n  value: {}",
        '{{"name": "API_TOKEN", "value": "{}"}}',
        "define('DB_PASSWORD', '{}');",
        'os.Setenv("API_KEY", "{}")',
        "ENV API_TOKEN {}",
        "tool --password {}",
        "curl -u me:{} x",
        "mysql -uroot -p{}",
        "the password is {}.",
        "The password for the staging db is `{}`",
        "my api key is {}",
        "数据库密码是{}，别提交",
        "这个token:{}",
        "accessToken是{}",
        "stripeKey: '{}'",
        "privateKey: {};",
        "the db pass: {}",
        "PASS: {}",
    ],
)
def test_a_secret_is_redacted(form):
    once = redact(form.format(S))
    assert S[:8] not in once and S[-8:] not in once
    assert redact(once) == once


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("the password is swordfish", "swordfish"),
        ("the password is sunshining", "sunshining"),
        ("the admin password is correct-horse-battery", "horse"),
        ("password: correct horse battery", "battery"),
        ("password=testing", "testing"),
        ("password=Pa(ss)word1", "word1"),
        ("api_key=super_secret_key", "super"),
        ("my token is hunter2", "hunter2"),
        ("DB_PASS=p;w,d!x", "d!x"),
        ("smtp:\n  pass: swordfish", "swordfish"),
        ("user: bob pass: swordfish", "swordfish"),
        ("USER: bob\nPASS: swordfish", "swordfish"),
        ("password: SuperSecret", "Super"),
        ("password: MyPassword;", "MyPass"),
        ("password=your_dog_2019", "dog"),
        ("AKIA" + "IOSFODNN7EXAMPLE", "IOSFODNN"),
    ],
)
def test_a_weak_password_is_redacted_too(text, secret):
    assert secret not in redact(text)


@pytest.mark.parametrize(
    "text",
    [
        "commit 368750cee35f31935640a34ad199e889fc60f1a8 and 7f3a09c2-5b1e-4c6d-9a42-0e8f6d1b3c57",
        "task-management-system-v2 uses sk-learn-style-estimators and npm_config_registry",
        "max_tokens=4096, token_count: 12, tokenizer=gpt2-large",
        "token = get_token(); password: str; api_key=settings.api_key",
        "API_KEY=$API_KEY and PASSWORD=${DB_PASSWORD} and TOKEN=<yours>",
        'api_key_env = "LOCAL_KEY"',
        "the password is stored in the vault, and the token is expired",
        "the password is hashed with bcrypt",
        "Never log the password or the token.",
        "tests/test_auth.py::test_password_reset PASSED, src/token.py:12:5",
        "--- PASS: TestParse (0.01s)",
        "http://localhost:8080/a@b and git@github.com:a/b.git",
        "key=user_id",
        "self.password = password",
        'name: token_count\nvalue: 123456, headers.set("Accept", "text/plain"), ENV API_TOKEN $TOKEN',
        "the primary key is user_id2",
        "token: expires after five minutes",
        "connect(password=db_password, token=token)",
        "- Types pass: `npm run check:types`",
        "One deeper pass: historical details. Second pass: `ruff`",
        "--- PASS: TestFetchV2 (0.01s)\nPASS: tests/v2_api.sh\nPASS: parser",
        "returns `{ publicKey: Uint8Array; privateKey: Uint8Array }`",
        "(secretKey: Buffer, _token: CancellationToken, password: SecureString, apiKey: &str)",
        "accessToken: Jwt | null; secret: Bytes; signingKey: RSAPrivateKey",
        "const privateKey = secp256k1.utils.randomPrivateKey(); f(token = newToken()): string",
        "the public key is 04ab12cd34ef56ab78cd90ef12",
        'queryKey: "users-v2", "key": "shop.cart_items.v1:totals-2026"',
        'Fatalf("write token: %v", err); print("password=" + password + "!")',
        "API_KEY=your_api_key GH_TOKEN=ghp_xxx SECRET=REDACTED Token: gho_******** api_key=API_KEY",
        "permissions:\n  id-token: write",
        "Args:\n  password: User's password",
        "Authorization: Basic base64(user:token)",
    ],
)
def test_ordinary_text_stays(text):
    assert redact(text) == text


@pytest.mark.slow
@pytest.mark.parametrize(
    "unit",
    [
        "a",
        "eyJ",
        "sk-",
        "password",
        "token=",
        "name: a_token\n",
        'token="',
        "://a:",
        "key is ",
        "/a",
        "-home-a.",
        "pass: a",
        "token: Aa",
        "/A B",
        "C:\\",
        "`",
        "[",
        "- ",
        " ",
        "\n",
        "a.",
        "1",
        "don't ",
        "tests ",
        "不要",
        "好",
        f"-----BEGIN {PEM}",
        "curl ",
        "- [user_facts] ",
    ],
)
def test_repetitive_text_takes_linear_time(unit):
    """Quadratic matching would take minutes here, and meet the suite's timeout."""
    text = unit * (150_000 // len(unit))
    assert len(brief(user(f"Go {text}"), shell(f"pytest {text}", 1, text), reply(text)).markdown) < 20_000


def test_no_secret_reaches_any_part_of_a_brief_even_where_text_is_cut():
    secret = f"ghp_{S}"
    for padding in range(60, 125, 8):
        made = brief(
            user(f"Use {secret}", attachments=[f"{secret}.png"]),
            shell(f"pytest {'x' * padding} {secret}", 1, f"FAILED {'y' * (padding + 70)} {secret}"),
            reply(f"All tests pass with {secret}."),
            call("execute", "rejected", command=f"echo {'z' * padding} {secret}"),
            harness(f"{'w' * (padding + 70)} {secret}", kind="error"),
            goal=f"Rotate {secret}",
        )
        assert S[:4] not in to_json(made)


def test_a_password_that_was_named_once_is_masked_everywhere():
    made = brief(
        done("log in with tr0ub4dor"),
        done("the password is tr0ub4dor"),
        done("try tr0\x1b[0mub4dor again later"),
    )
    assert "ub4dor" not in to_json(made)


@pytest.mark.parametrize(
    ("project", "text", "expected"),
    [
        ("/home/dev/shop", "see /home/dev/shop/src/a.py:12.", "see src/a.py:12."),
        ("/home/dev/shop", "in /home/dev/shop-old/a.py", "in …/a.py"),
        ("/home/dev/shop", "(/Users/sam/Library/x.log) and /home/sam", "(…/x.log) and ~"),
        ("/home/dev/shop", "file:///home/dev/shop/a.py -I/opt/acme/include", "a.py -I…/include"),
        ("/home/dev/shop", "/Users/sam lee/other/a.py", "…/a.py"),
        ("/home/dev/shop", "PATH=/opt/a/bin:/home/sam/bin", "PATH=…/bin:…/bin"),
        ("/home/dev/shop", "/data/clients/acme/dump and /builds/acme/x.py", "…/dump and …/x.py"),
        ("/Users/Sam Lee/my shop", "/Users/Sam Lee/my shop/a.py", "a.py"),
        (
            "C:\\Users\\dev\\shop",
            "c:\\users\\dev\\shop\\src\\a.py and C:/Users/dev/shop/b.py",
            "src/a.py and b.py",
        ),
        (
            "C:\\Users\\dev\\shop",
            "D:\\Program Files (x86)\\Acme\\a.exe or \\\\nas\\share\\b.txt",
            "…/a.exe or …/b.txt",
        ),
        (
            "/home/dev/shop",
            "~/.claude/projects/-Users-sam-code-ferry/a.md",
            "~/.claude/projects/…-ferry/a.md",
        ),
        ("/home/dev/shop", "ls /home/sam/.claude/projects/-home-sam-lee", "ls …/…"),
        ("/home/dev/shop", "C--Users-sam-lee-app and -home-sam-shop", "…-app and …"),
        ("/home/dev/shop", "~/.pi/sessions/--home-sam-a-b--/x", "~/.pi/sessions/…-b/x"),
        ("/home/dev/shop", "~/.cursor/projects/Users-sam-app", "~/.cursor/projects/…"),
        ("/home/dev/shop", "?folder=%2Fhome%2Fsam%2Fapp", "?folder=…"),
        ("/home/dev/shop", "cd /mnt/c/Users/sam", "cd ~"),
        ("/home/dev/shop", '"C:\\\\Users\\\\sam\\\\a.txt"', '"…/a.txt"'),
    ],
)
def test_absolute_paths_are_shortened(project, text, expected):
    assert Paths(project).scrub(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "GET /api/users and /users/42/edit",
        "https://x.test/home/dev/a.py",
        "/init, and/or 1/2",
        "src/home/a.py > /dev/null",
        "</div> /static/app.js",
        "--home-dir-name, add-home-screen-widget, src/home-page-header.css, -home-page",
    ],
)
def test_routes_and_relative_paths_stay(text):
    assert Paths("/home/dev/shop").scrub(text) == text


def test_keep_paths_keeps_them():
    assert "/opt/acme/a.cfg" in brief(done("Read /opt/acme/a.cfg"), keep_paths=True).markdown


_FRAGMENTS = [
    *"Password pwd PW secret apiToken token KEY key pin credentials auth sig signature DB_PASS _pat".split(),  # noqa: SIM905
    *(
        "--",
        "-",
        ".",
        " ",
        " ",
        "\t",
        "\n",
        ":",
        "=",
        "=>",
        "：",
        ">",
        "</",
        '"',
        "'",
        '\\"',
        "`]",
        "**",
        ",",
    ),
    *(" is ", "'s ", " for db", "是", "密码", "name: ", "value: ", "define(", "setEnv(", "ENV ", "set -gx "),
    *("://", "@h", "ghp_", "SG.", S, S, S, "hunter2", "1234"),
]


@settings(max_examples=400, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(_FRAGMENTS), min_size=2, max_size=7).map("".join))
def test_a_finder_finds_nothing_without_its_hint(text):
    hinted = _hints().Match(text) or ()
    for number, (kind, _, find) in enumerate(_FINDERS):
        assert number in hinted or not list(find(text)), kind
