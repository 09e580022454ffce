"""`service.env`, in which the user gives the service more variables."""

import os
import re
from dataclasses import replace
from pathlib import Path

from adapters.registry import CLIS
from hub.config.accounts import current_variables
from hub.config.files import read_user_file
from hub.config.paths import config_dir, expanded
from schemas.errors import HubError
from schemas.task import TaskSpec


def user_env_file() -> Path:
    """The user's own additions. aahub reads this file and never writes it."""
    return config_dir() / "service.env"


def read_env_file(path: Path) -> dict[str, str]:
    """NAME=VALUE lines, with optional `export` and quotes. Nothing is expanded. A missing file is empty."""
    if not expanded(path).exists():
        return {}
    variables = {}
    for number, line in enumerate(read_user_file(path, what="environment file", limit=2**20).splitlines(), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        found = re.fullmatch(r"(?:export\s+)?([A-Za-z_][A-Za-z0-9_]*)\s*=([^\0]*)", line.strip())
        if not found:
            raise HubError(f"Line {number} of {path} is not NAME=VALUE.", recovery="Correct it or remove it.")
        value = found[2].strip()
        quoted = re.fullmatch(r"""(["'])(.*?)\1(?:\s+#.*)?""", value)
        variables[found[1]] = quoted[2] if quoted else re.split(r"\s#", value)[0].rstrip()
    return variables


def with_service_variables(spec: TaskSpec) -> TaskSpec:
    """What a schedule left unset comes from the file, where this process has loaded it.

    Nothing does if the schedule has another home or address, since the file describes one account.
    """
    loaded = {name for name, value in read_env_file(user_env_file()).items() if os.environ.get(name) == value}
    kept, now = dict(spec.variables), current_variables()
    for cli in CLIS:
        if not (variables := cli.variables) or (own := kept.get(cli.id)) is None:
            continue
        given = {name: value for name, value in now[cli.id].items() if name in loaded}
        if not variables.addresses_in(given):  # a key by itself may be another agent's, and replaces no login
            given = {name: value for name, value in given.items() if name not in variables.secrets}
        its_own = [name for name in (variables.home, *variables.addresses_in(own)) if name in own]
        if any(own[name] != given.get(name, "") for name in its_own):
            continue
        kept[cli.id] = given | own
    return replace(spec, variables=kept)
