"""From the shared flags to a table, a model, its background and an explainer."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import pandas as pd

from whytree import _words as words
from whytree._cli import training
from whytree._cli.flags import Explaining, SourceFlags
from whytree._cli.frame import say
from whytree._columns.dictionary import read_entries
from whytree._columns.tables import plain
from whytree._errors import InputError, listing
from whytree._explainer import Explainer, context_of
from whytree._models.context import Context
from whytree._models.importing.files import load_model
from whytree._models.importing.inputs import ModelInputs, predictable
from whytree._models.rows import read_accepted
from whytree._options import check_choice
from whytree._tables.column_types import model_fields
from whytree._tables.decimal_marks import settle_decimal_marks
from whytree._tables.fields import Reader, row_error
from whytree._tables.tables import (
    CsvDialect,
    Line,
    TableFile,
    folded,
    is_parquet,
    open_table,
    open_tables,
)

BACKGROUND_ROWS = 10_000


@dataclass(frozen=True)
class Inputs:
    """What a command works on. Frames hold the model's columns, under the rows' numbers."""

    source: SourceFlags
    model: Any
    features: Reader  # of DATA
    targets: Reader | None  # of DATA, if the model was trained on it
    n_rows: int
    background_rows: int  # in its file, of which `background` may be a sample
    background: pd.DataFrame
    background_table: TableFile
    trained_on: Sequence[int]  # the rows of DATA that a default forest was fitted on
    weights: pd.Series | None  # of the background

    def read(self, rows: Sequence[int]) -> tuple[pd.DataFrame, pd.Series | pd.DataFrame | None]:
        """Return these rows, and their true answers if the model was trained on DATA."""
        lines = self.features.table.lines_at(rows)
        frame = _frame_with_warnings(self.features, lines)
        return frame, None if self.targets is None else self.targets.frame(lines).squeeze("columns")

    def labels(self, names: list[str], rows: Sequence[int], context: Context) -> pd.DataFrame:
        """Read the true answers of some rows from the columns that `--labels` names."""
        table = self.features.table
        outputs = context.ensemble.outputs
        positions = table.positions(names, "--labels")
        levels = [output.classes or None for output in outputs]
        if outputs[0].kind == "risk":
            levels = [(False, True), None]
        if len(positions) != len(levels):
            raise InputError(
                f"--labels must name {len(levels)} of the columns, not {len(positions)}."
            )
        reader = Reader.at(table, positions, levels)
        settle_decimal_marks([reader], self.background_table)
        return reader.frame(table.lines_at(rows))

    def ids(self, name: str, rows: Sequence[int]) -> pd.Index:
        """Read the ids as they are spelled, so that 007 stays 007."""
        table = self.features.table
        position = table.position(name, "--id")
        cells = [line.cells[position] for line in table.lines_at(rows)]
        return pd.Index(cells, dtype=object, name=table.header[position].strip())

    def other_columns(self, rows: pd.Index) -> pd.DataFrame:
        """Read the cells that the model does not take, of some of the background's rows."""
        table = self.background_table
        taken = Reader.of(table, self.features.fields).positions
        places = {name.strip(): i for i, name in enumerate(table.header) if i not in taken}
        cells = [[*map(line.cell, places.values())] for line in table.lines_at(rows)]
        return pd.DataFrame(cells, rows, [*places], dtype=object)

    def other_table(self, path: Path) -> pd.DataFrame:
        """Read all of another file that has the model's columns."""
        names = _expected_names(self.source, self.model)
        _, table = open_tables([self.source.data, path], _dialect(self.source), names)
        reader = Reader.of(table, self.features.fields)
        settle_decimal_marks([reader], self.background_table)
        return _frame_with_warnings(reader, list(table.lines()))

    def row_numbers(self, text: str) -> list[int]:
        """Read `--rows`, as in "0,5,10-19"."""
        rows: list[int] = []
        for part in text.split(","):
            match = re.fullmatch(r"\s*(\d{1,18})(?:-(\d{1,18}))?\s*", part)
            if match is None or int(match[1]) > (last := int(match[2] or match[1])):
                raise InputError(f"--rows takes numbers and ranges, as in 0,5,10-19, not {part!r}.")
            if last >= self.n_rows:
                raise InputError(
                    f"There is no row {last}: {self.source.data} has "
                    f"{words.count(self.n_rows, 'row')}, numbered from 0."
                )
            rows += range(int(match[1]), last + 1)
        return list(dict.fromkeys(rows))

    def explainer(self, flags: Explaining) -> Explainer:
        """Import the model."""
        options = self._explainer_options(flags)
        try:
            return self._explainer(self.background, sample_weight=self.weights, **options)
        except InputError:
            kept = self._accepted_rows(options)
            if len(kept) in (0, len(self.background)):
                raise
        weights = None if self.weights is None else self.weights[kept.index]
        return self._explainer(kept, sample_weight=weights, **options)

    def _explainer(self, frame: pd.DataFrame, **options: Any) -> Explainer:
        """Add the file's other columns that the dictionary names, so that they are no slips."""
        declared = read_entries(options["columns"])
        header = map(str.strip, self.background_table.header)
        others = [name for name in header if name in declared and name not in frame]
        if others and ModelInputs(self.model).names_among(frame.columns):
            frame = frame.join(self.other_columns(frame.index).filter(others))
        return Explainer(self.model, frame, **options)

    def _explainer_options(self, flags: Explaining) -> dict[str, Any]:
        options = asdict(flags)
        for name in ("columnwise", "class_names", "output_names"):
            if options[name] is not None:
                options[name] = options[name].split(",")
        if flags.output_names is None and self.targets is not None and self.source.target:
            options["output_names"] = [one.name for one in self.targets.fields]
        options["concepts"] = read_concepts(flags.concepts)
        options["one_hot"] = flags.one_hot and read_json_object(flags.one_hot)
        return options | {"random_state": self.source.random_state}

    def _accepted_rows(self, options: dict[str, Any]) -> pd.DataFrame:
        """Drop the background rows that the model refuses. Ordinary rows give it an explainer."""
        frame = self.background
        ordinary = predictable(self.model, frame)
        for one in self.features.fields:
            if one.levels != ():
                column = frame[one.name]
                ordinary &= column.abs() < 1e38 if one.levels is None else column.isin(one.levels)
        if ordinary.all() or not ordinary.any():
            return frame
        context = context_of(self._explainer(self._narrowed(frame[ordinary]), **options))
        _, rows, refused = read_accepted(context, frame[~ordinary])
        if refused:
            at = min(refused)
            first = row_error(self.background_table, Line(rows[at], None, ()), refused[at])
            say(f"Warning: the background leaves out {words.count(len(refused), 'row')}. {first}")
        return self._narrowed(frame.drop(index=rows[[*refused]]))

    def _narrowed(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Take dropped rows' new categories out of the types, where XGBoost rejects them too."""
        frame = frame.copy()
        for one in self.features.fields:
            if one.native:
                column = frame[one.name]
                new = column.cat.categories.difference([*one.known, *column.dropna()], sort=False)
                frame[one.name] = column.cat.remove_categories(new)
        return frame


def load(
    source: SourceFlags,
    *,
    ids: Sequence[str] = (),
    labels: Sequence[str] = (),
    skip_bad: bool = False,
) -> Inputs:
    """Open the table, load or train the model, and choose the background.

    The `ids` and `labels` columns are kept from the model. `skip_bad` keeps bad rows out of the
    background and the training rows, where they would otherwise stop the command.
    """
    if labels and source.model is None:
        raise InputError("--labels goes only with --model. A trained forest has its own.")
    _check_flags(source)
    paths = [path for path in (source.data, source.background) if path is not None]
    dialect = _dialect(source)
    model = None
    if source.model is not None:
        model = load_model(source.model, trust_pickle=source.trust_pickle, kind=source.model_format)
    table, *beside = open_tables(paths, dialect, _expected_names(source, model))
    aside = [*table.positions(ids, "--id"), *table.positions(labels, "--labels")]
    if source.sample_weight and folded(source.sample_weight) in map(folded, table.header):
        aside.append(table.position(source.sample_weight, "--sample-weight"))
    chosen = _chosen_columns(source, table, aside)
    sample, n_rows = table.sample(BACKGROUND_ROWS, source.random_state)
    samples = {table: sample}
    background_rows = n_rows
    for other in beside:
        samples[other], background_rows = other.sample(training.ROWS, source.random_state)
    fitted: list[int] = []
    if source.model is not None:
        targets = None
        features = Reader.of(table, model_fields(model, samples, chosen))
        _check_chosen(source, features, chosen)
        settle_decimal_marks([features], *beside)
    else:
        size = training.ROWS if source.event is None else training.SURVIVAL_ROWS
        examples, _ = table.sample(size, source.random_state)
        model, features, targets, fitted = training.train(
            source, table, examples, chosen, skip_bad, *beside
        )
    reader = Reader.of(beside[0], features.fields) if beside else features
    if beside:
        settle_decimal_marks([reader], table)
    sample = samples[reader.table]
    background = reader.frame(sample, skip_bad=skip_bad)
    if background.empty:
        reader.frame(sample)  # every row is bad, and this says why
    weights = None
    if source.sample_weight is not None:
        position = reader.table.position(source.sample_weight, "--sample-weight")
        weighing = Reader.at(reader.table, [position])
        settle_decimal_marks([weighing])
        weights = weighing.frame(line for line in sample if line.row in background.index).iloc[:, 0]
    return Inputs(
        source,
        model,
        features,
        targets,
        n_rows,
        background_rows,
        background,
        reader.table,
        fitted,
        weights,
    )


def read_concepts(spec: str | None) -> Any:
    """Read `--concepts` as the `concepts` option takes it."""
    if spec is None or spec == "correlation":
        return spec
    if Path(spec).suffix.lower() == ".json":
        return read_json_object(Path(spec))
    table = open_table(Path(spec), CsvDialect())
    if len(table.header) < 2:
        raise InputError(f"{spec} needs two columns, separated by a comma: a name, its concept.")
    pairs = [[*(str(cell).strip() for cell in line.cells[:2]), ""][:2] for line in table.lines()]
    return pd.DataFrame(pairs, columns=["column", "concept"])


def read_json_object(path: Path) -> dict[str, Any]:
    """Read a JSON file of options."""
    try:
        found = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}") from error
    if not isinstance(found, dict):
        raise InputError(f'{path} must hold a JSON object, as in {{"name": ["column", ...]}}.')
    return found


def warn_of_categories(reader: Reader) -> None:
    """Say which categories of the rows read so far the model never saw, or spells otherwise."""
    for one in reader.fields:
        found = Counter({plain(x): n for (name, x), n in reader.unseen.items() if name == one.name})
        if found:
            say(
                f"Warning: in {words.count(found.total(), 'row')}, {one.name!r} holds a category "
                f"that the model never saw: {listing((x for x, _ in found.most_common()), 5)}."
            )
        respelled = Counter({key: n for key, n in reader.respelled.items() if key[0] == one.name})
        if respelled:
            _, cell, level = max(respelled, key=respelled.__getitem__)
            say(
                f"Warning: in {words.count(respelled.total(), 'row')}, {one.name!r} is read in the "
                f"model's spelling, such as {level!r} for {cell!r}. The model's own predict tells "
                "the two apart."
            )
    reader.forget_odd()


def _frame_with_warnings(reader: Reader, lines: Sequence[Line]) -> pd.DataFrame:
    frame = reader.frame(lines)
    for line, values in zip(lines, frame.itertuples(index=False), strict=True):
        reader.count_odd(line, values)
    warn_of_categories(reader)
    return frame


def _check_flags(source: SourceFlags) -> None:
    if (source.event is None) != (source.time is None):
        raise InputError("--event and --time go together.")
    if [bool(source.model), bool(source.target), source.event is not None].count(True) != 1:
        raise InputError(
            "Give one of --model FILE, --target COLUMN to train a default forest, "
            "or --event and --time to train a survival forest."
            + (" A saved model needs no --target." if source.model and source.target else "")
        )
    for name, given, needed, present in [
        ("--trust-pickle", source.trust_pickle, "--model", source.model),
        ("--feature-names", source.feature_names, "--model", source.model),
        ("--task", source.task, "--target", source.target),
        ("--categorical", source.categorical, "--target or --event", not source.model),
    ]:
        if given and not present:
            raise InputError(f"{name} goes only with {needed}.")


def _expected_names(source: SourceFlags, model: Any) -> list[str]:
    """List the columns by which the header is known: those of the model, and of the flags."""
    flagged = [*(source.feature_names or ()), *(source.target or ()), source.event, source.time]
    names = [name for text in flagged if text for name in (text, *text.split(","))]
    if source.model is not None:
        names += ModelInputs(model).names_among(()) or ()
    return names


def _dialect(source: SourceFlags) -> CsvDialect:
    if source.decimal is not None:
        check_choice("--decimal", source.decimal, (".", ","))
    given = {one.name: getattr(source, one.name) for one in fields(CsvDialect)}
    given["missing"] = tuple(text.strip() for text in source.missing or ())
    dialect = CsvDialect(**given)
    paths = [path for path in (source.data, source.background) if path is not None]
    usual = CsvDialect(decimal=source.decimal and ".", missing=dialect.missing)
    if all(map(is_parquet, paths)) and dialect != usual:
        raise InputError(
            "--sep, --decimal, --sheet, --encoding and --skip-rows are not for Parquet."
        )
    return dialect


def _chosen_columns(source: SourceFlags, table: TableFile, aside: Sequence[int]) -> list[int]:
    if source.feature_names:
        if source.ignore:
            raise InputError("Give --feature-names or --ignore, not both.")
        return table.positions(source.feature_names, "--feature-names")
    left_out = {*table.positions(source.ignore or (), "--ignore"), *aside}
    return [position for position in range(len(table.header)) if position not in left_out]


def _check_chosen(source: SourceFlags, features: Reader, chosen: list[int]) -> None:
    """Refuse flags that choose other columns than those which the model asks for by name."""
    ignored = features.table.positions(source.ignore or (), "--ignore")
    if set(ignored) & set(features.positions) or (
        source.feature_names and chosen != features.positions
    ):
        raise InputError(
            f"The model takes the columns {listing(one.name for one in features.fields)} by name. "
            "--ignore and --feature-names cannot change that."
        )
