"""Reads a POSIX shell command line into its simple commands, without running or expanding anything.

It errs one way: whatever it does not wholly understand is not `plain`, and so is never allowed by a pattern.
"""

import re
from dataclasses import dataclass, field

from adapters.host.system import WINDOWS

MAX_LENGTH = 1_000_000
MAX_DEPTH = 16
MAX_WORDS = 20_000

_BLANKS = re.compile(r"(?:[ \t]|\\\n)*+")
_REDIRECTION = re.compile(r"&>>?|(\{\w++\})?\d{0,9}(<<<|<<-|<<|<>|<&|>&|>>|>\||<(?!\()|>(?!\())")
_SEPARATOR = re.compile(r"&&|\|\||\|&|[;&|\n()]")
_BARE = re.compile(r"""[^ \t\n;&|()<>'"\\$`]+""")
_QUOTED = re.compile(r'[^"\\$`]+')
_PARAMETER = re.compile(r"\w+|[@*#?$!-]")
_UP_TO = {end: re.compile(rf"(?:[^\\{end}]++|\\.)*+{end}", re.DOTALL) for end in "`'"}
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*+(?:\[[^\]]*+\])?\+?=")
_ARITHMETIC = re.compile(r"\$\(\([\w $+*/%<>=-]*+\)\)")
_EXIT_CODE = re.compile(r'\$\?(?=[" ;\n]|\Z)')
_CAT_DOCUMENT = re.compile(r"\$\(cat << ?'(\w{1,40})'\n")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")
_SPECIAL_ON_WINDOWS = re.compile(r"[&|<>^%$`;(){}@!\\\n]")
_KEYWORDS = {
    "if",
    "then",
    "elif",
    "else",
    "fi",
    "while",
    "until",
    "do",
    "done",
    "esac",
    "coproc",
    "!",
    "{",
    "}",
}


@dataclass(slots=True)
class Word:
    """`text` has its quotes removed. A `dynamic` word's value is only known when it runs."""

    text: str
    dynamic: bool = False
    glob: bool = False
    quoted: bool = False


@dataclass(slots=True)
class Command:
    words: list[Word] = field(default_factory=list)
    assignments: list[Word] = field(default_factory=list)
    reads: list[Word] = field(default_factory=list)
    writes: list[Word] = field(default_factory=list)
    stdin: Word | None = None

    @property
    def program(self) -> str:
        """Its name without folder, extension or letter case, which some systems ignore."""
        name = self.words[0].text if self.words else ""
        return name.replace("\\", "/").rpartition("/")[2].lower().removesuffix(".exe")


@dataclass(slots=True)
class Script:
    """`plain`: only simple commands in a chain or pipe. `opaque`: it may run more than `commands`."""

    commands: list[Command] = field(default_factory=list)
    plain: bool = True
    opaque: bool = False


class _Unreadable(Exception):
    pass


def read_script(text: str) -> Script:
    script = Script(plain=not _CONTROL.search(text))
    if WINDOWS and _SPECIAL_ON_WINDOWS.search(text):  # its shells quote differently
        script.plain = False
    try:
        if len(text) > MAX_LENGTH:
            raise _Unreadable
        _Reader(text, script, depth=0).commands()
    except _Unreadable:
        script.opaque = True
    script.plain &= not script.opaque
    script.commands = [command for command in script.commands if command != Command()]
    return script


class _Reader:
    def __init__(self, text: str, script: Script, depth: int) -> None:
        self.text = text
        self.at = 0
        self.script = script
        self.depth = depth
        self.words_read = 0
        self.documents: list[tuple[Command, Word, bool]] = []

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.text, self.at):
            self.at = found.end()
        return found

    def skip(self, prefix: str) -> bool:
        found = self.text.startswith(prefix, self.at)
        self.at += len(prefix) * found
        return found

    def line_end(self) -> int:
        end = self.text.find("\n", self.at)
        return len(self.text) if end < 0 else end

    def commands(self, *, nested: bool = False) -> None:
        """Read to the end, or if `nested` to the parenthesis that closes a substitution."""
        command = Command()
        self.script.commands.append(command)
        open_groups = 0
        while self.take(_BLANKS) and self.at < len(self.text):
            self.words_read += 1
            if self.words_read > MAX_WORDS:
                raise _Unreadable
            if self.text[self.at] == "#":
                start, self.at = self.at, self.line_end()
                self.script.opaque |= open_groups > 0 and "))" in self.text[start : self.at]  # arithmetic
            elif found := self.take(_REDIRECTION):
                self.redirection(command, found[2] or ">")
                self.script.plain &= not found[1]  # `{name}>` sets a variable
                self.script.plain &= bool(found[2]) or self.ends_command()  # sh reads `a &> f b` as two
            elif found := self.take(_SEPARATOR):
                if found[0] == ")" and nested and not open_groups:
                    return
                open_groups += (found[0] == "(") - (found[0] == ")")
                self.script.plain &= found[0] not in "()&"
                if found[0] == "\n":
                    self.here_documents()
                command = Command()
                self.script.commands.append(command)
            else:
                self.add_word(command, nested)
        if nested:
            raise _Unreadable

    def ends_command(self) -> bool:
        self.take(_BLANKS)
        return self.at == len(self.text) or self.text[self.at] in ";&|\n"

    def add_word(self, command: Command, nested: bool) -> None:
        start = self.at
        word = self.word()
        keyword = "" if command.words or word.quoted else word.text
        if keyword in _KEYWORDS:
            self.script.plain = False
        elif keyword == "function":
            self.script.plain = False
            self.take(_BLANKS)
            self.word()
        elif not command.words and _ASSIGNMENT.match(self.text[start : self.at].replace("\\\n", "")):
            command.assignments.append(word)
        else:
            self.script.plain &= keyword not in ("case", "for", "select", "[[")
            self.script.opaque |= nested and keyword == "case"  # its `)` ends the substitution too early
            command.words.append(word)

    def redirection(self, command: Command, operator: str) -> None:
        self.take(_BLANKS)
        target = self.word()
        if not (target.text or target.quoted):
            raise _Unreadable
        if operator in ("<<", "<<-"):
            self.script.plain &= target.quoted
            self.documents.append((command, target, operator == "<<-"))
        elif operator == "<<<":
            command.stdin = target
        elif target.text == "/dev/null" or (operator[-1] == "&" and target.text in ("0", "1", "2", "-")):
            pass
        else:
            (command.reads if operator == "<" else command.writes).append(target)

    def here_documents(self) -> None:
        documents, self.documents = self.documents, []
        for command, delimiter, strip_tabs in documents:
            lines = []
            while self.at < len(self.text):
                end = self.line_end()
                line, self.at = self.text[self.at : end], min(end + 1, len(self.text))
                if (line.lstrip("\t") if strip_tabs else line) == delimiter.text:
                    break
                lines.append(line)
            else:
                self.script.opaque = True  # the `<<` may have been a shift, and these lines commands
            command.stdin = Word("\n".join(lines))
            if not delimiter.quoted:
                self.inner(command.stdin.text).quoted_text(command.stdin, until="")

    def inner(self, text: str) -> "_Reader":
        if self.depth >= MAX_DEPTH:
            raise _Unreadable
        return _Reader(text, self.script, self.depth + 1)

    def word(self) -> Word:
        word = Word("")
        parts: list[str] = []
        bare: list[str] = []
        while self.at < len(self.text):
            if found := self.take(_BARE):
                parts.append(found[0])
                bare.append(found[0])
            elif self.skip("\\\n"):
                pass
            elif self.text[self.at] in "\\'\"":
                word.quoted = True
                parts.append(self.quotation(word))
            elif self.text.startswith(("$", "`", "<(", ">("), self.at):
                parts.append(self.expansion(word, in_quotes=False))
            else:
                break
        word.text = "".join(parts)
        unquoted = "".join(bare)
        word.glob = "*" in unquoted or "?" in unquoted or ("[" in unquoted and "]" in word.text)
        in_braces = unquoted.partition("{")[2].rpartition("}")[0]
        word.dynamic |= "," in in_braces or ".." in in_braces
        word.dynamic |= unquoted.startswith(("~+", "~-")) or (unquoted[:1] == "=" and unquoted[1:2].isalpha())
        return word

    def quotation(self, word: Word) -> str:
        if self.skip('"'):
            return self.quoted_text(word, until='"')
        start = self.at + 1
        if self.skip("\\"):
            self.at = min(start + 1, len(self.text))
            return self.text[start : self.at] or "\\"
        end = self.text.find("'", start)
        if end < 0:
            raise _Unreadable
        self.at = end + 1
        return self.text[start:end]

    def quoted_text(self, word: Word, *, until: str) -> str:
        parts: list[str] = []
        while self.at < len(self.text):
            if until and self.skip(until):
                return "".join(parts)
            if found := self.take(_QUOTED):
                parts.append(found[0])
            elif self.skip("\\\n") or self.skip('"'):
                pass
            elif self.skip("\\"):
                parts.append(next((char for char in '$`"\\' if self.skip(char)), "\\"))
            elif until and (document := self.quoted_document()) is not None:
                parts.append(document)
            else:
                parts.append(self.expansion(word, in_quotes=True))
        if until:
            raise _Unreadable
        return "".join(parts)

    def quoted_document(self) -> str | None:
        """The text of `$(cat <<'EOF' ...)`, which is how models write a commit message."""
        if self.depth or self.documents or not (start := _CAT_DOCUMENT.match(self.text, self.at)):
            return None
        end = self.text.find(f"\n{start[1]}", start.end() - 1)
        closing = re.compile(rf'\n{start[1]}\n *\)(?="[^)]*+\Z)').match(self.text, max(end, 0))
        document = self.text[start.end() : end]
        # An old bash may end the substitution at any `)`, so nothing after one may be able to run.
        if end < 0 or not closing or re.search(r'[$`"\\]', document.partition(")")[2]):
            return None
        self.at = closing.end()
        return document.rstrip("\n")

    def expansion(self, word: Word, *, in_quotes: bool) -> str:
        """Read what starts with `$`, a backquote or `<(`, and collect the commands in it."""
        start = self.at
        if self.take(_EXIT_CODE):
            word.dynamic = True
            return "$?"
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise _Unreadable
        if self.take(_ARITHMETIC):
            pass
        elif self.skip("$(") or self.skip("<(") or self.skip(">("):
            self.commands(nested=True)
        elif self.skip("`"):
            self.inner(re.sub(r"\\([\\`$])", r"\1", self.up_to("`"))).commands()
        elif self.skip("${"):
            self.braced_parameter(word)
        elif not in_quotes and self.skip("$'"):
            self.up_to("'")
        elif self.skip("$") and not self.take(_PARAMETER):
            following = self.text[self.at : self.at + 1]
            self.script.opaque |= self.text.startswith(("\\\n", "["), self.at)
            if following in ("", " ", "/", "|", ")", "'") or (in_quotes and following == '"'):
                self.depth -= 1
                return "$"
        self.depth -= 1
        word.dynamic = True
        self.script.plain = False
        return self.text[start : self.at]

    def up_to(self, end: str) -> str:
        if not (found := self.take(_UP_TO[end])):
            raise _Unreadable
        return found[0][:-1]

    def braced_parameter(self, word: Word) -> None:
        self.script.opaque |= self.text.startswith((" ", "|", "\t", "\n"), self.at)  # bash 5.3 runs these
        while not self.skip("}"):
            if self.at >= len(self.text):
                raise _Unreadable
            if self.text[self.at] in "$`":
                self.expansion(word, in_quotes=True)
            elif self.skip('"'):
                self.quoted_text(word, until='"')
            else:
                self.script.opaque |= self.text[self.at] == "'"  # a quote or not, by shell and context
                self.at += 2 if self.text[self.at] == "\\" else 1
