"""`aahub agents` with the four real CLIs installed: cold, and from its cache."""

import shutil
import sys
from collections.abc import Iterator

from benchmarks.measure import Row, cost_of, medians
from tests.support import AGENTS, ModelServer, Sandbox, clis
from tests.support.sandbox import AAHUB


def measure() -> Iterator[Row]:
    with ModelServer() as model, Sandbox() as sandbox:
        for agent in (*AGENTS, "hub"):
            sandbox.install(agent, model)

        def seconds(*command: object) -> float:
            return cost_of([str(word) for word in command], env=sandbox.env, cwd=sandbox.project).seconds

        def cold() -> float:
            for file in sandbox.aahub_home.glob("aahub.db*"):
                file.unlink()
            shutil.rmtree(sandbox.aahub_home / "probes", ignore_errors=True)
            return seconds(AAHUB, "agents")

        versions = [
            lambda name=name: seconds(sandbox.bin / name, "--version") for name in clis.COMMANDS.values()
        ]
        ours, *theirs = medians(cold, *versions, runs=5)
        slowest, name = max(zip(theirs, clis.COMMANDS.values(), strict=True))
        yield Row(
            "`agents`, cold",
            f"{ours:.2f} s",
            f"`{name} --version` {slowest:.2f} s",
            "at most 0.4 s more",
            ours <= slowest + 0.4,
        )

        cached, imports = medians(
            lambda: seconds(AAHUB, "agents"),
            lambda: seconds(sys.executable, "-c", "import typer, rich.table, pydantic.main"),
            runs=20,
        )
        yield Row(
            "`agents`, cached",
            f"{cached:.3f} s ({cached / imports:.2f} times)",
            f"importing typer, rich and pydantic {imports:.3f} s",
            "at most 1.8 times",
            cached <= 1.8 * imports,
        )
