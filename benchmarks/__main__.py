"""Run the named benchmarks, or all of them, and print a Markdown table."""

import pkgutil
import sys
from importlib import import_module
from pathlib import Path


def main(names: list[str]) -> None:
    found = (module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]))
    modules = [
        import_module(f"benchmarks.{name}") for name in names or found if name not in ("__main__", "measure")
    ]
    print("| Work | aahub | Peer or baseline | Target | Met |\n| --- | --- | --- | --- | --- |")
    for module in modules:
        for row in module.measure() if hasattr(module, "measure") else ():
            met = "yes" if row.met else "**no**"
            print(f"| {row.work} | {row.measured} | {row.baseline} | {row.target} | {met} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
