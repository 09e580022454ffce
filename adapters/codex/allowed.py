"""The commands that Codex's rules files allow."""

import shlex
from collections.abc import Iterator
from itertools import islice, product
from pathlib import Path

from adapters.codex.saved_rules import MOST_SPELLINGS, parse_rules
from adapters.settings.allowed import Allowed, on_command
from schemas.policy import escape_glob


def allowed_in(path: Path, text: str) -> Iterator[Allowed]:
    for saved in parse_rules(path, text) if path.suffix == ".rules" else []:
        if saved.decision != "allow":
            continue
        if not saved.is_whole:
            yield f"{saved} (in part computed)"
        elif saved.script:
            yield on_command(escape_glob(saved.script), str(saved))
        else:
            for words in islice(product(*saved.prefix), MOST_SPELLINGS):
                yield on_command(f"{escape_glob(shlex.join(words))} *", str(saved))
