"""Draw the pictures beside this file, from the model and the applicant of `whytree demo`."""

import io
from pathlib import Path

import matplotlib
from PIL import Image

from whytree._cli.demo import lender


def main() -> None:
    """Draw a reason, a batch of them and a rule."""
    matplotlib.use("agg")
    explainer, applicants, _, refused, _ = lender()
    results = {
        "reason": explainer.reason(refused, noun="applicants"),
        "reasons": explainer.reasons(applicants),
        "rule": explainer.rule(refused),
    }
    for name, result in results.items():
        picture = io.BytesIO()
        result.plot().figure.savefig(picture, dpi=150)
        # A palette keeps the file small.
        small = Image.open(picture).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE)
        small.save(Path(__file__).with_name(f"{name}.png"), optimize=True)


if __name__ == "__main__":
    main()
