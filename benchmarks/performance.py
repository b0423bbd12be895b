"""Run the benchmarks, and write their tables into docs/performance.md.

The peers are installed, with whytree, in an environment of their own.
"""

import argparse
import os
import platform
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "performance.md"
TABLE = r"(?:^\|.*\n)+"
SHARED = ("scikit-learn", "numba", "numpy", "pandas")

# On the page, each table stands under a comment that holds its section's name.
SECTIONS = {
    "rules": "{ours} -m benchmarks.rules --data {data}",
    "deployed": "{ours} -m benchmarks.deployed_rules --data {data}",
    "effects": "{peers} -m benchmarks.effects --data {data} --peers",
    "pipelines": "{ours} -m benchmarks.pipelines --data {data}",
    "peers": "{peers} -m benchmarks.peers --data {data} --cap 30",
    "boosted": "{peers} -m benchmarks.peers --data {data} --cap 30 --boosted",
    "shortest": "{ours} -m benchmarks.shortest --data {data}",
    "counterfactuals": "{ours} -m benchmarks.counterfactuals --data {data}",
    "bellatrex": "{peers} -m benchmarks.bellatrex_peer --data {data} --rows 30",
    "scaling": "{ours} -m benchmarks.scaling --data {data}",
    "sweep": "{ours} -m benchmarks.sweep --data {data}",
    "batch": "{ours} -m benchmarks.batch --data {data} --rows 10000 --sets Adult Cancer"
    " --shap {peers}",
    "report": "{ours} -m benchmarks.report --data {data}",
    "startup": "{ours} -m benchmarks.startup",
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


def run(section: str, data: Path, peers: Path) -> list[str]:
    """Return the tables that a section's command prints."""
    names = {"ours": sys.executable, "data": data.absolute()}
    if "{peers}" in SECTIONS[section]:
        names["peers"] = install_peers(peers)
    command = [word.format_map(names) for word in SECTIONS[section].split()]
    one_thread = os.environ | {"OMP_NUM_THREADS": "1"}
    output = subprocess.check_output(command, cwd=ROOT, env=one_thread, text=True)
    return re.findall(TABLE, output, re.MULTILINE)


def machine() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    cells = {
        "Processor": f"{named[1] if named else platform.processor()}, {os.cpu_count()} cores",
        "System": f"{platform.system()}, Python {platform.python_version()}",
        "Libraries": ", ".join(f"{name} {version(name)}" for name in SHARED),
    }
    return f"| {' | '.join(cells)} |\n| --- | --- | --- |\n| {' | '.join(cells.values())} |\n"


def write(section: str, tables: list[str]) -> None:
    mark = f"<!-- {section} -->\n\n"
    first, *rest = re.split(f"{mark}(?:{TABLE})?", PAGE.read_text(), flags=re.MULTILINE)
    pairs = zip(tables, rest, strict=True)
    PAGE.write_text(first + "".join(mark + table + text for table, text in pairs))


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--data", type=Path, required=True, help="folder of the data sets")
    options.add_argument("--only", nargs="+", choices=list(SECTIONS), default=list(SECTIONS))
    options.add_argument("--peers", type=Path, default=ROOT / ".venv-peers", help="their folder")
    args = options.parse_args()
    for section in args.only:
        print(f"Running {section}", file=sys.stderr)
        write(section, run(section, args.data, args.peers))
    if args.only == list(SECTIONS):  # otherwise the other tables may be from another machine
        write("machine", [machine()])
