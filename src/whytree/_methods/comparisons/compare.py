"""What a newer model does differently on the rows of a table."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from whytree._columns.tables import plain, sample_rows
from whytree._errors import InputError, listing
from whytree._methods.comparisons.options import CompareOptions
from whytree._methods.comparisons.result import Comparison
from whytree._methods.segments.labels import changed_segments, directions
from whytree._models.context import Context, table_sums
from whytree._models.importing.codes import with_codes
from whytree._models.outputs import ClassOutput
from whytree._models.quantity import Quantity, checked_tolerance
from whytree._models.rows import ParsedRows, read_table
from whytree._proofs.contributions import Game
from whytree._proofs.groups import grouped, grouped_for_table
from whytree._proofs.questions import Question, default_tolerance
from whytree._proofs.written import named_quantities
from whytree._statements.claims import Promise
from whytree._types import Label, Table

_ROWS = 2000  # whose contributions are compared, and which are the reference for both models


class Side(NamedTuple):
    """One of the two models, and the table as it reads it."""

    context: Context
    quantity: Quantity
    rows: ParsedRows
    labels: pd.Index  # of the rows

    @classmethod
    def of(cls, context: Context, quantity: Quantity, X: Table, which: str) -> "Side":
        """Read the table. An error says which model refused it."""
        try:
            rows, labels = read_table(context, X)
        except InputError as error:
            raise InputError(f"For the {which} model: {error}") from error
        if not len(rows):
            raise InputError("The table has no rows to compare the models on.")
        return cls(context, quantity, rows, labels)

    def live_answers(self) -> np.ndarray:
        """Ask the model about the table."""
        ensemble = self.quantity.ensemble
        data = ensemble.schema.model_input(ensemble.schema.frame(self.rows.values))
        return ensemble.live.answers(data)[self.quantity.subject.output]

    def replayed_answers(self, points: np.ndarray) -> np.ndarray:
        """Ask the explainer's copy of the trees, which is quicker."""
        output = self.quantity.output
        sums = table_sums(self.quantity.ensemble, points)
        if isinstance(output, ClassOutput):
            return np.array(output.classes, object)[output.decision.of(sums)]
        return output.score.of(sums)


def compare(older: Context, options: CompareOptions, newer: Context, X: Table) -> Comparison:
    """See `Explainer.compare`."""
    if older.dictionary.columns and not newer.dictionary.columns:
        coded = with_codes(newer.ensemble, {one.name: one for one in older.dictionary.columns})
        own = replace(older.dictionary, offset=newer.dictionary.offset)
        newer = replace(newer, ensemble=coded, dictionary=own)
    contexts = _grouped_alike(older, newer, X)
    questions = [Question.about(context, options) for context in contexts]
    old_quantity, new_quantity = (named_quantities(question, None)[0] for question in questions)
    about = old_quantity.subject
    classifier = isinstance(old_quantity.output, ClassOutput)
    if classifier != isinstance(new_quantity.output, ClassOutput) or (
        not classifier and about.kind != new_quantity.subject.kind
    ):
        raise InputError("The two models do not predict the same kind of thing.")
    old = Side.of(contexts[0], old_quantity, X, "older")
    new = Side.of(contexts[1], new_quantity, X, "newer")
    tolerance = options.tolerance
    same: dict[Label, Label] = {}
    before = old.live_answers()
    after = new.live_answers()
    if classifier:
        if tolerance is not None:
            raise InputError("tolerance is for numeric outputs. Classes are compared as they are.")
        same = _same_classes(old, new)
        about = Promise("class", about.output, about.output_name)
        after = np.array([same[label] for label in after.tolist()], object)
        changed = np.asarray(before != after, bool)
        back = {own: other for other, own in same.items()}
        matched = [
            (one, named_quantities(questions[1], back[one.subject.label])[0])
            for one in named_quantities(questions[0], None)
        ]
    else:
        if tolerance is None:
            tolerance = default_tolerance(old.context, about.output, about.time)
        tolerance = checked_tolerance(tolerance, [old_quantity, new_quantity])
        changed = np.abs(after - before) > tolerance
        matched = [(old_quantity, new_quantity)]
    unit = old_quantity.unit
    alike = unit == new_quantity.unit and unit not in ("raw score", "raw lead")
    shifts = []
    for old_one, new_one in matched:
        was = _contributions(Game.behind(old.context, old_one), old.rows, alike)
        now = _contributions(Game.behind(new.context, new_one), new.rows, alike)
        shifts.append(now.sub(was, fill_value=0.0).abs().mean())  # a column that one lacks adds 0
    mean = pd.concat(shifts, axis=1).mean(axis=1).sort_values(ascending=False, kind="stable")

    def differ(old_points: np.ndarray, new_points: np.ndarray) -> np.ndarray:
        first = old.replayed_answers(old_points)
        second = new.replayed_answers(new_points)
        if tolerance is not None:
            return np.abs(second - first) > tolerance
        return np.array([a != same[b] for a, b in zip(first, second, strict=True)])

    models = [(side.context, side.rows) for side in (old, new)]
    ways = directions([*map(plain, before)], [*map(plain, after)], classifier)
    segments = changed_segments(models, X, about.output_name, tolerance, changed, ways, differ)
    offsets = (older.dictionary.offset, newer.dictionary.offset)
    return Comparison(
        segments=segments,
        changed=changed,
        before=before,
        after=after,
        index=old.labels,
        subject=about,
        tolerance=tolerance,
        unit=unit if alike else "standard deviations of each model's score",
        fingerprints=(old.context.ensemble.fingerprint, new.context.ensemble.fingerprint),
        _shifts=tuple(zip(mean.index, mean.tolist(), strict=True)),
        _shifted_rows=min(len(old.rows), _ROWS),
        _cut_offs=tuple(getattr(side.quantity.output, "threshold", None) for side in (old, new)),
        _offsets=offsets if any(offsets) else None,
        _class_names=older.class_names,
    )


def _grouped_alike(older: Context, newer: Context, X: Table) -> list[Context]:
    """Columns are matched by name, so a group of dummies is joined on both sides or on neither."""
    each = [grouped_for_table(context, X) for context in (older, newer)]
    apart = [column.name for context in each for column in context.ensemble.columns]
    return [grouped(older, apart), grouped(newer, apart)]


def _same_classes(old: Side, new: Side) -> dict[Label, Label]:
    """Map the newer model's classes to the older's, by their names or else by their labels."""
    olds = old.quantity.output.classes
    news = new.quantity.output.classes
    by_name = {old.context.class_names.get(label, label): label for label in olds}
    names = [new.context.class_names.get(label, label) for label in news]
    if len(by_name) == len(olds) == len(news) and set(names) == set(by_name):
        return {label: by_name[name] for label, name in zip(news, names, strict=True)}
    if set(olds) == set(news):
        return {label: olds[olds.index(label)] for label in news}
    raise InputError(
        f"The older model's classes are {listing(olds)}, and the newer's are {listing(news)}. "
        "If they mean the same, give both explainers the same class_names."
    )


def _contributions(game: Game, rows: ParsedRows, as_they_are: bool) -> pd.DataFrame:
    points = rows.points[sample_rows(len(rows), _ROWS)]
    values = game.against(points).values(points)
    if not as_they_are:
        values = values / (game.scale.of(game.sums(points)).std() or 1.0)
    return pd.DataFrame(values, columns=game.players.names)
