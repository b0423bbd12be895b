"""Run the benchmarks, and print the tables of docs/performance.md.

By default these are the ones about speed, which need shap and Woodelf beside whytree. The tools
that find rules are installed, with whytree, in an environment of their own.
"""

import argparse
import os
import platform
import re
import subprocess
import sys
import time
from importlib.metadata import distributions, version
from pathlib import Path

from benchmarks.protocol import CACHE

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "performance.md"
TABLE = r"(?:^\|.*\n)+"
SHARED = ("scikit-learn", "numba", "numpy", "pandas")
TIMED = ("xgboost", "xgboost-cpu", "lightgbm", "shap", "woodelf-explainer")

# On the page, each table stands under a comment that holds its section's name.
SPEED = {
    "deployed": "{ours} -m benchmarks.deployed_rules --data {data}",
    "hard": "{ours} -m benchmarks.hard --data {data} --size {size}",
    "limits": "{ours} -m benchmarks.time_limits --size {size}",
    "scaling": "{ours} -m benchmarks.scaling",
    "effects": "{ours} -m benchmarks.effects --data {data} --peers",
    "startup": "{ours} -m benchmarks.startup",
}
SECTIONS = SPEED | {
    "rules": "{ours} -m benchmarks.rules --data {data}",
    "pipelines": "{ours} -m benchmarks.pipelines --data {data}",
    "peers": "{peers} -m benchmarks.peers --data {data} --cap 30",
    "boosted": "{peers} -m benchmarks.peers --data {data} --cap 30 --boosted",
    "shortest": "{ours} -m benchmarks.shortest --data {data}",
    "counterfactuals": "{ours} -m benchmarks.counterfactuals --data {data}",
    "bellatrex": "{peers} -m benchmarks.bellatrex_peer --data {data} --rows 30",
    "sweep": "{ours} -m benchmarks.sweep --data {data}",
    "batch": "{ours} -m benchmarks.batch --data {data} --rows 10000 --sets Adult Cancer"
    " --shap {peers}",
    "report": "{ours} -m benchmarks.report --data {data}",
}


def install_peers(folder: Path) -> Path:
    """Return the Python of an environment with the peers, and with this one's library versions."""
    python, stamp = folder.absolute() / "bin" / "python", folder / "installed"
    if not stamp.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        wanted = ["-r", ROOT / "benchmarks" / "peers.txt", "-e", ROOT]
        wanted += [f"{name}=={version(name)}" for name in SHARED]
        subprocess.run([python, "-m", "pip", "install", "--quiet", *wanted], check=True)
        stamp.touch()
    return python


def run(section: str, args: argparse.Namespace) -> list[str]:
    """Return the tables that a section's command prints."""
    names = {"ours": sys.executable, "data": args.data.absolute(), "size": args.size}
    if "{peers}" in SECTIONS[section]:
        names["peers"] = install_peers(args.peers)
    command = [word.format_map(names) for word in SECTIONS[section].split()]
    output = subprocess.check_output(command, cwd=ROOT, text=True)
    return re.findall(TABLE, output, re.MULTILINE)


def machine() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    installed = {found.name.replace("_", "-") for found in distributions()}
    libraries = [name for name in (*SHARED, *TIMED) if name in installed]
    cells = {
        "Processor": f"{named[1] if named else platform.processor()}, {os.cpu_count()} cores",
        "System": f"{platform.system()}, Python {platform.python_version()}",
        "Libraries": ", ".join(f"{name} {version(name)}" for name in libraries),
    }
    return f"| {' | '.join(cells)} |\n| --- | --- | --- |\n| {' | '.join(cells.values())} |\n"


def write(section: str, tables: list[str]) -> None:
    mark = f"<!-- {section} -->\n\n"
    first, *rest = re.split(f"{mark}(?:{TABLE})?", PAGE.read_text(), flags=re.MULTILINE)
    pairs = zip(tables, rest, strict=True)
    PAGE.write_text(first + "".join(mark + table + text for table, text in pairs))


def main() -> int:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--data", type=Path, required=True, help="folder of the data sets")
    options.add_argument("--only", nargs="+", choices=list(SECTIONS), default=list(SPEED))
    options.add_argument("--cache", type=Path, help="folder in which to keep the fitted models")
    options.add_argument("--size", type=float, default=1.0, help="shrinks the hard cases")
    options.add_argument("--write", action="store_true", help="also put the tables on the page")
    options.add_argument("--peers", type=Path, default=ROOT / ".venv-peers", help="their folder")
    args = options.parse_args()
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    if args.cache:
        os.environ[CACHE] = str(args.cache.absolute())
    failed = False
    for section in ["machine", *args.only]:
        start = time.perf_counter()
        try:
            tables = [machine()] if section == "machine" else run(section, args)
        except subprocess.CalledProcessError:  # it has said why, and the others are still wanted
            failed = True
            continue
        print(*(f"<!-- {section} -->\n\n{table}" for table in tables), sep="\n", flush=True)
        print(f"{section} took {time.perf_counter() - start:.0f} s", file=sys.stderr)
        if args.write:
            write(section, tables)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
