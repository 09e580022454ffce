"""No command, flag, JSON field, exit code, RPC message, MCP tool or API name of a release is lost."""

import copy
import json
import subprocess
import sys
from functools import cache, reduce
from operator import getitem
from pathlib import Path

import pytest

from tests.faults.releases import CHECKOUT, RELEASES, unpack

pytestmark = pytest.mark.slow
INPUTS = ("PolicyFile", "RpcCommand")
LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minLength", "minItems")
UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems")
NEW_DEFAULTS = {  # meant, and in docs/upgrading.md
    "aahub brief --budget: default was 2500, and is 5000",
    "aahub handoff --budget: default was 2500, and is 5000",
    "build_brief budget: default was 2500, and is 5000",
    "aahub ui argument 1: default was agents, and is inbox",
}


@cache
def surface_of(folder):
    command = [sys.executable, "-I", Path(__file__).with_name("surface.py"), folder]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def breaks(old, new):
    for part, named in old.items():
        for name, then in named.items():
            if (now := new[part].get(name)) is None:
                yield f"{name} is gone"
            elif part in ("commands", "api"):
                yield from parameter_breaks(then, now, name)
            elif part in ("schemas", "tools"):
                yield from Schemas(then, now, is_input=part == "tools" or name in INPUTS).breaks(
                    then, now, name
                )
            elif now != then:
                yield f"{name} exits {now}"


def parameter_breaks(old, new, where):
    for name, then in old.items():
        if (now := new.get(name)) is None:
            yield f"{where} {name} is gone"
            continue
        if "takes" in then:
            yield from Schemas({}, {}, is_input=True).breaks(then["takes"], now["takes"], f"{where} {name}")
        for key in ("repeats", "is_flag", "place", "default"):
            is_free = then.get(key) is None or (key == "repeats" and not then[key])
            if not is_free and now[key] != then[key]:
                yield f"{where} {name}: {key} was {then[key]}, and is {now[key]}"
    for name, now in new.items():
        if now["required"] and not old.get(name, {}).get("required"):
            yield f"{where} {name} is now required"


class Schemas:
    """What is read takes all that it took. What is written keeps its fields, their types and their values."""

    def __init__(self, old, new, *, is_input):
        self.old, self.new, self.is_input = old, new, is_input

    def breaks(self, old, new, where):
        before, after = forms(old, self.old), forms(new, self.new)
        for then in before:
            tries = [list(self.form_breaks(then, now, where)) for now in after]
            yield from min(tries, key=lambda found: (any(" type" in each for each in found), len(found)))
        kinds = {then.get("type") for then in before}
        if not self.is_input and None not in kinds:
            yield from (
                f"{where} may now be {now.get('type')}" for now in after if now.get("type") not in kinds
            )

    def form_breaks(self, old, new, where):
        if new.get("type") not in (old.get("type"), None):
            yield f"{where} has another type"
            return
        if values(new) and (lost := [each for each in values(old) or ["any"] if each not in values(new)]):
            yield f"{where} lost {lost}"
        for name, then in old.get("properties", {}).items():
            if name in new.get("properties", {}):
                yield from self.breaks(then, new["properties"][name], f"{where}.{name}")
            else:
                yield f"{where}.{name} is gone"
        for inner in ("items", "additionalProperties"):
            if isinstance(old.get(inner), dict) and isinstance(new.get(inner), dict):
                yield from self.breaks(old[inner], new[inner], f"{where}[]")
        then, now = set(old.get("required", ())), set(new.get("required", ()))
        if self.is_input:
            yield from (f"{where}.{name} is now required" for name in now - then)
            yield from (f"{where} has a narrower {bound}" for bound in narrower_bounds(old, new))
        else:
            yield from (f"{where}.{name} may now be missing" for name in then - now)


def forms(schema, document):
    if "$ref" in schema:
        return forms(document["$defs"][schema["$ref"].rpartition("/")[2]], document)
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        bounds = {key: schema[key] for key in (*LOWER_BOUNDS, *UPPER_BOUNDS) if key in schema}
        return [form | bounds for choice in choices for form in forms(choice, document)]
    return [schema]


def values(schema):
    return [schema["const"]] if "const" in schema else schema.get("enum")


def narrower_bounds(old, new):
    yield from (key for key in LOWER_BOUNDS if key in new and (key not in old or new[key] > old[key]))
    yield from (key for key in UPPER_BOUNDS if key in new and (key not in old or new[key] < old[key]))
    yield from (
        key
        for key in ("pattern", "additionalProperties")
        if new.get(key) not in (None, True, old.get(key)) and not isinstance(new[key], dict)
    )


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_all_that_a_release_offered_is_still_there(release, tmp_path):
    unpack(release, tmp_path)
    found = set(breaks(surface_of(tmp_path), surface_of(CHECKOUT))) - NEW_DEFAULTS
    assert not found, "\n".join(sorted(found))


def test_each_kind_of_loss_is_noticed():
    whole = surface_of(CHECKOUT)
    losses = [
        ("commands/aahub tasks/--json", None),
        ("commands/aahub run/--access/takes/enum", ["read"]),
        ("commands/aahub run/--agent/required", True),
        ("commands/aahub tasks accept", None),
        ("schemas/TaskList/$defs/Task/properties/result", None),
        ("schemas/Task/properties/id", {"anyOf": [{"type": "string"}, {"type": "null"}]}),
        ("schemas/RpcCommand/$defs/StartSession/required", ["type", "prompt", "new"]),
        ("tools/delegate", None),
        ("tools/delegate/properties/check", None),
        ("tools/delegate/properties/prompt/maxLength", 10),
        ("api/run_task/prompt/place", 9),
        ("api/async TaskRun.wait", None),
        ("exit_codes/denied", 1),
    ]
    for path, value in losses:
        changed = copy.deepcopy(whole)
        *way, last = path.split("/")
        parent = reduce(getitem, way, changed)
        if value is None:
            del parent[last]
        else:
            parent[last] = value
        assert list(breaks(whole, changed)), path
