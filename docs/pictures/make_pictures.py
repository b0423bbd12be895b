"""Draw the pictures beside this file, from `whytree demo` and from the validation example."""

import contextlib
import io
import re
import tempfile
from pathlib import Path

import matplotlib
from PIL import Image

from whytree._cli.demo import lender


def refuted_direction():
    """Run the validation example as far as its policy."""
    page, names = Path(__file__).parents[1] / "example-validation.md", {}
    examples = re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        exec("".join(examples[:2]), names)
    return names["results"][1].verdict


def main() -> None:
    """Draw every picture of the manual."""
    matplotlib.use("agg")
    explainer, applicants, _, refused, _ = lender()
    results = {
        "reason": explainer.reason(refused, noun="applicants"),
        "reasons": explainer.reasons(applicants),
        "rule": explainer.rule(refused),
        "contributions": explainer.contributions(applicants),
        "effects": explainer.effects(),
        "monotone": refuted_direction(),
    }
    for name, result in results.items():
        picture = io.BytesIO()
        result.plot().figure.savefig(picture, dpi=150)
        # A palette keeps the file small.
        small = Image.open(picture).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE)
        small.save(Path(__file__).with_name(f"{name}.png"), optimize=True)


if __name__ == "__main__":
    main()
