import shutil

import pytest

from hub.runtime.utilities.outline import outline
from schemas.errors import HubError
from tests.support.sandbox import HOST_PATH

PYTHON = '''\
LIMIT = 3
"""
def not_this(): ...
"""
class Shape(Base):
    @cache
    async def area(self, unit: str = 'm', *, exact) -> float:
        def inner(): ...
try:
    def main(): ...
except ImportError:
    pass
def _hidden(a): ...
class Box:
    @property
    def size(self) -> int: ...
    @size.setter
    def size(self, value): ...
'''
SOURCES = {
    "a.c": (
        "struct point {\n  int x;\n};\nstatic int *norm(struct point p) {\n  if (p.x) {\n  }\n}\n",
        "1 struct point\n4 norm(struct point p)",
    ),
    "a.go": ("package a\n\ntype T struct {\n\tx int\n}\n\nfunc New() T {\n}\n", "7 New() T"),
    "a.ts": (
        "export class Box {\n  open(x: number): void {\n    run(x);\n  }\n}\n",
        "1 class Box\n 2 open(x: number): void",
    ),
    "a.rs": (
        "pub trait Shape {}\n\npub async fn area<T>(\n    a: (T, T),\n) -> f32 {}\n",
        "3 area<T>(a: (T, T)) -> f32",
    ),
    "a.js": ("const add = async (a, b = f(1)) => {\n};\nfunction sub(a) {\n}\n", "3 sub(a)"),
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_python(tmp_path, encoding):
    (tmp_path / "a.py").write_text(PYTHON, encoding=encoding, newline="\r\n")
    assert outline(tmp_path / "a.py") == (
        "1 LIMIT=\n5 class Shape(Base)\n 7 async area(unit: str='m', *, exact) -> float"
        "\n10 main()\n13 _hidden\n14 class Box\n 16 .size -> int"
    )


@pytest.mark.parametrize("with_ctags", [True, False])
@pytest.mark.parametrize("name", SOURCES)
def test_other_languages(tmp_path, monkeypatch, name, with_ctags):
    if with_ctags:
        program = shutil.which("ctags-universal", path=HOST_PATH) or pytest.skip("no universal-ctags")
        (tmp_path / "ctags").symlink_to(program)
        monkeypatch.setenv("PATH", str(tmp_path))
        (tmp_path / "Makefile").write_text("all:\n\ttrue\n")
        assert outline(tmp_path / "Makefile") == "1 target all"
    source, expected = SOURCES[name]
    (tmp_path / name).write_text(source)
    assert outline(tmp_path / name).endswith(expected)


def test_broken_python_and_markdown(tmp_path):
    (tmp_path / "a.py").write_text("class A:\n    def b(self:\n")
    (tmp_path / "a.md").write_text("# Top\n```\n# comment\n```\n## Part\n")
    assert outline(tmp_path / "a.py") == "1 class A\n 2 b"
    assert outline(tmp_path / "a.md") == "1 Top\n 5 Part"


def test_what_has_no_outline(tmp_path):
    (tmp_path / "binary").write_bytes(b"\x7fELF\0\0\0")
    for name, said in (("binary", "binary file"), (".", "not a file"), ("missing", "Cannot read")):
        with pytest.raises(HubError, match=said):
            outline(tmp_path / name)
