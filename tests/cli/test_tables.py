"""Tables as people save them give the clean file's rules, or a message that says what to do."""

import gzip
import json
from csv import QUOTE_NONNUMERIC
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from tests.cli import loans
from tests.cli.loans import MODEL, TABLE, X, printed, refusal, stored, succeed
from whytree import Explainer, _limits
from whytree._cli import inputs

CLEAN = TABLE.to_csv(index=False)
ROWS = ("--rows", "0-19")


def csv(table=TABLE, **options):
    return table.to_csv(index=False, **options)


WITH_COMMA = TABLE.rename(columns={"customer": "customer, by number"})


def with_cell(row, column, value):
    table = TABLE.astype(object)
    table.loc[row, column] = value
    return csv(table)


FORMS = {
    "comma in a name": csv(WITH_COMMA, sep=";"),
    "quoted header": csv(sep=";", quoting=QUOTE_NONNUMERIC),
    "decimal commas": csv(decimal=","),
    "title": f'"Loans" by city, 2024\n\n{CLEAN}',
    "comments": f"# age, income, city, and, more\n# answer\n{CLEAN}",
    "sep line": "sep=;\n" + csv(sep=";", decimal=","),
    "groups above": f"Person,,,Bank,\n{CLEAN}",
    "units below": CLEAN.replace("\n", "\nyears,EUR,,,\n", 1),
}


@pytest.mark.parametrize("form", FORMS)
def test_without_the_models_names_the_file_alone_tells(form):
    """A model that was fitted on an array has none."""
    numbers = X[["age", "income"]].to_numpy()
    loans.save(model=DecisionTreeClassifier(max_depth=3).fit(numbers, loans.y))
    Path("other.csv").write_bytes(FORMS[form].encode())
    customer = "customer, by number" if form == "comma in a name" else "customer"
    flags = (*MODEL, "--ignore", "city,answer", "--ignore")
    assert printed("other.csv", *flags, customer) == printed("data.csv", *flags, "customer")


def test_a_forest_is_trained_on_the_same_values():
    table = X.assign(income=X["income"].round(2) - 4000, price=X["age"] * 1000)
    table.to_csv("data.csv", index=False)
    german = str.maketrans(",.-", ".,\u2212")
    written = {name: table[name].map("{:,}".format, "ignore") for name in ("income", "price")}
    table = table.assign(**{name: x.str.translate(german) for name, x in written.items()})
    Path("other.csv").write_bytes(f"price\n{csv(table, sep=';')}".encode())
    flags = ("--target", "price", "--method", "reason")
    assert printed("other.csv", *flags) == printed("data.csv", *flags)


def test_what_is_left_out_is_said_and_lines_keep_their_numbers():
    text = with_cell(5, "age", "old").replace("\n", "\nyears,EUR,,,\n", 1)
    Path("a.csv").write_bytes(f"Loans\n\n{text}".encode())
    header, units, error = loans.run("explain", "a.csv", *MODEL).stderr.splitlines()
    assert header.startswith("The header of a.csv is line 3.")
    assert units.startswith("Line 4 of a.csv is left out")
    assert error.startswith("Error: Row 5 (line 10) of a.csv")


@pytest.mark.parametrize("row", ["?,?,Oslo,x,", "old,high,NA,,", "old,,Zürich,,", "NULL,n/a,,,"])
def test_a_first_row_without_numbers_is_not_taken_for_units(row):
    Path("a.csv").write_bytes(CLEAN.replace("\n", f"\n{row}\n", 1).encode())
    assert "left out" not in loans.run("explain", "a.csv", *MODEL).stderr


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(CLEAN, id="clean"),
        pytest.param("\ufeff" + CLEAN, id="byte-order mark"),
        pytest.param(CLEAN.replace("\n", "\r\n"), id="CRLF"),
        pytest.param("\n" + CLEAN.replace("\n", "\n,,,,\n\n"), id="empty rows"),
        pytest.param(csv(TABLE.iloc[:, ::-1]), id="reordered"),
        pytest.param(TABLE.assign(note="a\nb").to_csv(), id="extra columns"),
        pytest.param(csv(TABLE.rename(columns=lambda x: f" {x.upper()} ")), id="header"),
        pytest.param(csv(TABLE.replace({"New York": " new  YORK "})), id="categories"),
        pytest.param(CLEAN.replace("ü", "u\u0308"), id="decomposed accents"),
        pytest.param(csv(na_rep="NULL"), id="missing"),
        pytest.param(csv(sep=";"), id="semicolons"),
        pytest.param(csv(sep="\t"), id="tabs"),
        *(pytest.param(text, id=name) for name, text in FORMS.items()),
    ],
)
def test_harmless_differences_change_nothing(text):
    Path("data.csv").write_bytes(text.encode())
    assert printed("data.csv", *MODEL, *ROWS) == stored(loans.rules()[:20])


@pytest.mark.parametrize(
    ("content", "flags", "advice"),
    [
        (csv(sep=":").encode(), ["--sep", ":"], "--sep"),
        (CLEAN.encode("cp1252"), ["--encoding", "cp1252"], "--encoding"),
        (CLEAN.encode("utf-16"), ["--encoding", "utf-16"], "--encoding"),
        (csv(na_rep="?").encode(), ["--missing", "?"], "--missing '?'"),
    ],
    ids=["colons", "cp1252", "utf-16", "question marks"],
)
def test_a_message_names_the_flag_that_mends_the_file(content, flags, advice):
    Path("data.csv").write_bytes(content)
    assert advice in refusal("explain", "data.csv", *MODEL)
    assert advice in refusal("explain", "data.csv", "--target", "answer")
    assert printed("data.csv", *MODEL, *ROWS, *flags) == stored(loans.rules()[:20])


@pytest.mark.parametrize("flags", [(), ("--decimal", ",", "--sep", ";")])
@pytest.mark.parametrize("names", [("data.csv", "other.csv"), ("other.csv", "data.csv")])
def test_the_background_may_have_another_separator(names, flags):
    Path("other.csv").write_bytes(csv(sep=";", decimal=",").encode())
    found = printed(names[0], "--background", names[1], *MODEL, *ROWS, *flags)
    assert found == stored(loans.rules()[:20])


def test_a_workbook_gives_the_same_rules():
    with pd.ExcelWriter("data.xlsx") as book:
        pd.DataFrame().to_excel(book, sheet_name="empty")
        cover = pd.DataFrame({"Column": ["age", "city"], "Unit": "none"})
        cover.to_excel(book, sheet_name="cover", index=False)
        TABLE.assign(day=pd.Timestamp("2024")).to_excel(book, sheet_name="loans", startrow=2)
        book.sheets["loans"]["A1"] = "Loan book"
        pd.DataFrame({"note": ["by hand"]}).to_excel(book, sheet_name="notes", index=True)
    assert printed("data.xlsx", *MODEL, *ROWS) == stored(loans.rules()[:20])
    assert printed("data.xlsx", *MODEL, *ROWS, "--decimal", ",") == stored(loans.rules()[:20])


@pytest.mark.parametrize(
    ("cell", "sheets", "message"),
    [
        ("#DIV/0!", ["a"], "Row 5 (line 7) of a.xlsx: Column 'age' must hold numbers"),
        ("=20+20", ["a"], "holds a formula without its value"),
        (40, ["train", "test"], "'train', 'test' of a.xlsx could be the table"),
    ],
)
def test_a_doubtful_workbook_is_refused(cell, sheets, message):
    table = TABLE.astype(object)
    table.loc[5, "age"] = cell
    with pd.ExcelWriter("a.xlsx") as book:
        for sheet in sheets:
            table.to_excel(book, sheet_name=sheet, index=False)
    assert message in refusal("explain", "a.xlsx", *MODEL)


def test_a_sheet_can_be_named():
    with pd.ExcelWriter("a.xlsx") as book:
        TABLE[50:].to_excel(book, sheet_name="train")
        X[:3].to_excel(book, sheet_name="test")
    assert "--sheet 'train'" in refusal("explain", "a.xlsx", *MODEL)
    found = printed("a.xlsx", *MODEL, "--sheet", "test", "--background", "data.csv")
    assert found == stored(loans.rules()[:1])


def test_a_formula_without_its_value_is_found_in_any_row():
    table = pd.concat([TABLE] * 3, ignore_index=True).astype(object)
    table.loc[350, "age"] = "=20+20"
    table.to_excel("a.xlsx", index=False)
    assert "Cell A352 of a.xlsx holds a formula" in refusal("explain", "a.xlsx", *MODEL)


def read_incomes(incomes, *flags, ages=40):
    """Return the first row's prediction by a tree that tells 77.9 from 77900, or the refusal."""
    train = pd.DataFrame({"age": 40, "income": [78, 77900]})
    table = pd.DataFrame({"age": ages, "income": incomes})
    loans.save(table, DecisionTreeClassifier().fit(train, ["small", "large"]))
    table.to_csv("data.csv", sep=";", index=False)
    result = loans.run("explain", "data.csv", *MODEL, "--json", *flags)
    return (
        result.stderr if result.exit_code else json.loads(result.stdout)["results"][0]["prediction"]
    )


DOUBTFUL = ["77.900", "950", *["12.345"] * 60]
DOUBT = "Row 0 (line 2) of data.csv: Column 'income' holds '77.900', which could be 77.9 or 77900."


@pytest.mark.parametrize(
    ("last", "age", "flags", "expected"),
    [
        ("1.000", "40", (), DOUBT),
        ("1.000", "40", ("--decimal", "."), "small"),
        ("0.125", "40", (), "small"),
        ("1.000", "40.5", (), "small"),
        ("1.000", "40,5", (), "large"),
        ("1.000", "40", ("--decimal", ","), "large"),
        ("1.250.000", "40.5", (), "large"),
        ("0.125", "40", ("--decimal", ","), DOUBT),
    ],
)
def test_the_last_row_may_tell_what_a_point_means(last, age, flags, expected, monkeypatch):
    monkeypatch.setattr(inputs, "BACKGROUND_ROWS", 5)
    assert expected in read_incomes([*DOUBTFUL, last], *flags, ages=["40"] * len(DOUBTFUL) + [age])


@pytest.mark.parametrize(
    ("typical", "age", "expected"),
    [
        (["9000", "80000"], "40.5", DOUBT),
        (["9000", "80000"], "40", "large"),
        (["10.5", "99.25"], "40", "small"),
        (["10.5", "80000"], "40", DOUBT),
        (["10.5", "80000"], "40.5", "small"),
        (["5", "12.000"], "40", DOUBT),
    ],
)
def test_the_background_may_tell_what_a_point_means(typical, age, expected):
    pd.DataFrame({"age": 40, "income": typical}).to_csv("typical.csv", index=False)
    assert expected in read_incomes(DOUBTFUL, "--background", "typical.csv", ages=age)


@pytest.mark.parametrize(
    ("incomes", "expected"),
    [
        (["77,900", "1,234"], "could be 77.9 or 77900. If ',' is its decimal mark, pass --decimal"),
        (["77,900", "1,234.5"], "large"),
        (["77,900", "0,125"], "small"),
        (["77,900", "1,25,000"], "large"),
        (["77\xa0900,5", "77'900"], "large"),
        (["77,900", *["1.5"] * 30], "could be 77.9 or 77900"),
        (["77,900", *["900.5"] * 30, "0,5"], "both decimal marks"),
        ([*["1.5"] * 25, *["0,5"] * 50], "Row 25 (line 27)"),
        (["77,90,0", "1.5"], "must hold numbers"),
    ],
)
def test_a_columns_own_cells_tell_what_a_comma_means(incomes, expected):
    assert expected in read_incomes(incomes)


@pytest.mark.parametrize(("mark", "expected"), [(".", "small"), (",", "large")])
def test_both_remedies_for_a_doubt_work_beside_other_decimals(mark, expected):
    pd.DataFrame({"age": 40.5, "income": [9000, 80000]}).to_csv("typical.csv", sep=";")
    flags = ("--background", "typical.csv", "--decimal", mark)
    assert read_incomes(DOUBTFUL, *flags, ages="40.5") == expected


def test_a_warning_is_the_commands_own():
    loans.save(model=loans.fit(answers=X["age"] > 20))
    result = succeed("explain", "data.csv", *MODEL, "--decision-threshold", "0.1")
    assert result.stderr.startswith("Warning: decision_threshold is for the second class")
    assert "warn(" not in result.stderr


def test_a_doubtful_point_is_refused_in_a_background_a_target_and_labels():
    grouped = [f"{n}.500" for n in range(1, len(X) + 1)]
    X.assign(income=grouped).to_csv("other.csv", index=False)
    message = refusal("explain", "data.csv", *MODEL, "--background", "other.csv")
    assert "of other.csv: Column 'income' holds '1.500'" in message
    whole = X.assign(income=X["income"].fillna(0).astype(int), price=grouped)
    loans.save(whole, loans.fit(DecisionTreeRegressor(max_depth=2), X["age"]))
    assert "'price' holds '1.500'" in refusal("explain", "data.csv", "--target", "price")
    assert "'price' holds" in refusal(
        "segments", "data.csv", *MODEL, "--errors", "--labels", "price"
    )


def test_a_workbook_leaves_doubt_only_about_text():
    X.assign(income=1.125).to_excel("a.xlsx", index=False)
    assert printed("a.xlsx", *MODEL) == printed("a.xlsx", *MODEL, "--decimal", ".")
    X.assign(income="1.125").to_excel("a.xlsx", index=False)
    assert "could be 1.125 or 1125" in refusal("explain", "a.xlsx", *MODEL)


def test_gzip_and_parquet_give_the_same_rules(folder):
    Path("data.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    TABLE.to_parquet("data.parquet")
    (folder / "parts").mkdir()
    TABLE[:7].to_parquet("parts/a.parquet", index=False)
    TABLE[7:].astype({"age": float}).to_parquet("parts/b.parquet", index=False)
    for path in ("data.csv.gz", "data.parquet", "parts"):
        assert printed(path, *MODEL, *ROWS) == stored(loans.rules()[:20])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "age,income,city\n", "no rows"),
        ("a.csv", csv(TABLE.drop(columns="city")), "lacks the column 'city'"),
        ("a.csv", CLEAN.replace("customer", "age"), "several columns named 'age'"),
        ("a.csv", with_cell(5, "age", "old"), "Row 5 (line 7) of a.csv: Column 'age' must hold"),
        ("a.csv", with_cell(5, "age", "12 kg"), "without units"),
        ("a.csv", CLEAN + "44,10\n", "Row 120 (line 122) of a.csv: It has 2 cells"),
        ("a.csv", CLEAN + '44,10,"New', "Line 122 of a.csv is not CSV"),
        ("a.csv.gz", CLEAN, "not a whole gzip file"),
        ("a.parquet", CLEAN, "Cannot read a.parquet as Parquet"),
        ("a.xls", CLEAN, "reads CSV and Parquet"),
        ("a.xlsx", CLEAN, "Cannot read a.xlsx as an Excel workbook"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_table_gets_one_message(name, content, message):
    Path(name).write_text(content, encoding="utf-8")
    assert message in refusal("explain", name, *MODEL)


def test_a_number_that_the_model_rejects_stops_its_own_row():
    Path("a.csv").write_text(with_cell(5, "income", "1e300"), encoding="utf-8")
    result = loans.run("explain", "a.csv", *MODEL, "--rows", "4")
    assert result.exit_code == 0
    assert "Row 5" in result.stderr
    assert "Row 5: The model does not accept" in refusal("explain", "a.csv", *MODEL, "--rows", "5")


def test_numbers_are_parsed_to_the_exact_float():
    """The two rows are neighbouring floats, on either side of the split."""
    train = pd.DataFrame({"x": [0.1, 0.7]})
    tree = DecisionTreeClassifier().fit(train, ["low", "high"])
    edge = Explainer(tree, train).rule({"x": 0.1}).conditions[0].upper
    low, high = edge, 0.7
    while (middle := (low + high) / 2) not in (low, high):
        is_low = tree.predict(pd.DataFrame({"x": [middle]}))[0] == "low"
        low, high = (middle, high) if is_low else (low, middle)
    assert np.nextafter(low, 1) == high
    loans.save(pd.DataFrame({"x": [low, high]}), tree)
    found = printed("data.csv", *MODEL, "--rows", "0,1")
    assert [rule["prediction"] for rule in found] == ["low", "high"]


def test_unseen_categories_are_counted():
    loans.save(TABLE.assign(city=["Oslo", "Oslo", "Rome", *X["city"][3:]]))
    warning = "in 3 rows, 'city' holds a category that the model never saw: 'Oslo', 'Rome'."
    assert warning in succeed("explain", "data.csv", *MODEL, *ROWS).stderr
    assert warning in succeed("explain", "data.csv", *MODEL, "--out", "out.csv").stderr


def test_categories_in_another_spelling_are_counted():
    loans.save(TABLE.assign(city=["new york", "new york", "ZÜRICH", *X["city"][3:]]))
    warning = "in 3 rows, 'city' is read in the model's spelling, such as 'New York' for 'new york'"
    assert warning in succeed("explain", "data.csv", *MODEL, *ROWS).stderr
    assert warning in succeed("explain", "data.csv", *MODEL, "--out", "out.csv").stderr
    X.to_csv("may.csv", index=False)
    assert warning in succeed("difference", "may.csv", "data.csv", *MODEL).stderr
    assert "spelling" not in succeed("explain", "may.csv", *MODEL, *ROWS).stderr


def test_a_table_past_the_limits_is_refused(monkeypatch):
    monkeypatch.setattr(_limits, "CATEGORIES", 3)
    assert "Too many categories in column 'city'" in refusal(
        "explain", "data.csv", "--target", "answer", "--categorical", "city"
    )
    monkeypatch.setattr(_limits, "COLUMNS", 4)
    assert "Too many columns" in refusal("explain", "data.csv", *MODEL)
