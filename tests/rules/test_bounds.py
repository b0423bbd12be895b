"""Short bounds never reach beyond the proved range."""

import numpy as np

from whytree._columns.columns import Column
from whytree._columns.observed import Observed
from whytree._proofs.conditions import short_end


def test_a_short_end_lies_between_the_rows_and_the_proved_end_at_any_scale():
    rng, column = np.random.default_rng(0), Column("x", 0, np.array([np.inf]))
    for scale in 10.0 ** np.arange(-40, 40):
        values = scale * rng.normal(size=6) * 10
        observed = Observed.of(column, values, np.zeros(6, int))
        for end in scale * rng.normal(size=10) / 100:
            for side in (-1, 1):
                short = side * short_end(observed, end, side)
                assert short <= side * end
                assert ((side * values <= short) == (side * values <= side * end)).all()
