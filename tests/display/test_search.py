import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import whytree

N = 24
CHOICES = {
    "grade": ["I", "II", "III", "i"],
    "Central Air": ["N", "Y", "N A", None, "missing"],
    "Central": ["Air", "a, b", 'say "no"', "<=50K", "is", "007", "7"],
    "age": [3, 35, 135, 35.5, -35, np.nan],
    "age 2": [0, 1, 35],
    "pay": [12500, 125000, 12, -12500.5, 500],
    "dur": [6, 60, -9, -1],
    "rate": [1 / 3, 2 / 3, 1e-5, 5.0],
    "owner": [True, False],
}
COLUMNS = {
    "pay": {"label": "Pay, gross", "unit": "$", "decimals": 2},
    "dur": {"label": "Length of loan", "unit": "months", "codes": {-9: "not known"}},
    "rate": {"unit": "%"},
    "price": {"unit": "$", "decimals": 0},
}
RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {name: RNG.permutation(np.resize(np.array(x, object), N)) for name, x in CHOICES.items()},
    index=pd.Index([f"Ann {i}" for i in range(N - 1)] + ["60"], name="client"),
).infer_objects()

ASK = """queries => queries.map(query => {
  const box = document.getElementById("search");
  box.value = query;
  box.dispatchEvent(new Event("input", {bubbles: true}));
  return [...document.querySelectorAll("#table tbody tr:not([hidden]) a")].map(a => a.textContent);
})"""
VALUES = """() => [...document.querySelectorAll(".values div")].map(
  line => [line.firstChild.textContent, line.lastChild.firstChild.textContent.trim()])"""


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    encode = make_column_transformer((OneHotEncoder(), [*CHOICES][:3]), remainder="passthrough")
    model = make_pipeline(encode, RandomForestRegressor(3, max_depth=2, random_state=0))
    model.fit(X, X["pay"] + 1000 * X["dur"])
    explainer = whytree.Explainer(model, X, columns=COLUMNS, output_names=["price"])
    return explainer.report(X, tmp_path_factory.mktemp("search") / "report.html").as_uri()


def check(page, wanted):
    found = dict(zip(wanted, page.evaluate(ASK, [*wanted]), strict=True))
    assert found == {query: list(X.index[rows]) for query, rows in wanted.items()}


def test_every_value_is_found_as_its_row_shows_it(open_page, url):
    page = open_page(url)
    wanted = {}
    has_a_new_value = ~X.apply(pd.Series.duplicated).all(axis=1)
    for client, row in X[has_a_new_value].iterrows():
        page.goto(f"{url}#row={client}")
        page.get_by_role("heading", name=f"client {client}", exact=True).wait_for()
        wanted[client.upper()] = wanted[f"client = {client}"] = X.index == client
        for name, (title, shown) in zip(X, page.evaluate(VALUES), strict=True):
            same = X[name].isna() if pd.isna(row[name]) else X[name] == row[name]
            links = [" ", "=", " = ", " is ", ": "]
            queries = [f"{head}{link}{shown}" for head in (title, name) for link in links]
            if name != "grade":  # which has both "I" and "i"
                queries += [f"{title} is {shown}".upper(), f"{title} {shown}".lower()]
            if pd.notna(row[name]) and row[name] != "missing":
                queries.append(f"{name} = {row[name]}")
            wanted |= dict.fromkeys(queries, same)
    check(page, wanted)


def test_the_tables_own_cells_are_found(open_page, url):
    page = open_page(url)
    lines = page.locator("#table tbody tr").all()
    prices = np.array([line.locator(".answer").inner_text() for line in lines])
    wanted = {f"prediction {x}": prices == x for x in prices}
    wanted |= {query.replace("$", "").replace(",", ""): rows for query, rows in wanted.items()}
    wanted["dur"] = ["Length of loan" in line.inner_text() for line in lines]
    assert 0 < sum(wanted["dur"]) < N
    check(page, wanted)


def test_other_spellings_and_several_terms(open_page, url):
    grade, air, age, pay = X["grade"], X["Central Air"], X["age"], X["pay"]
    wanted = {
        "grade I": grade == "I",
        "grade ii": grade == "II",
        "GRADE “II”": grade == "II",
        "III": grade == "III",
        "central  air n": air == "N",
        "'Central Air' N A": air == "N A",
        "Central Air": X["Central"] == "Air",
        "Central a b": X["Central"] == "a, b",
        "age 35.0": age == 35,
        "age \N{MINUS SIGN}35": age == -35,
        "35": (age == 35) | (X["age 2"] == 35),
        "pay 12,500": pay == 12500,
        "pay gross $12500": pay == 12500,
        "dur 6months": X["dur"] == 6,
        "dur not known": X["dur"] == -9,
        "rate 0.00001": X["rate"] == 1e-5,
    }
    for client, row in X.dropna().head(6).iterrows():
        both = (age == row["age"]) & (pay == row["pay"])
        for link in " ", ", ", " and ", "; ":
            wanted[f"age {row['age']}{link}pay {row['pay']}"] = both
        wanted[f"{client} grade {row['grade']}"] = X.index == client
    absent = ["grade IIII", "grade 35", "age 2 3", "age 13", "pay 12,5", "pay 12,501", "dur 6 days"]
    absent += ["grade > 1", "Central > 1", "age >", "age > x", "age", "Ann", "grade owner"]
    check(open_page(url), wanted | {query: np.zeros(N, bool) for query in absent})


def test_a_bound_finds_numbers_and_no_code_or_gap(open_page, url):
    age, pay, dur = X["age"], X["pay"], X["dur"]
    wanted = {
        "age > 35": age > 35,
        "age>=35": age >= 35,
        "age < -3": age < -3,
        "age 2 <= 1": X["age 2"] <= 1,
        "Pay, gross > $12,500": pay > 12500,
        "pay < 0": pay < 0,
        "dur < 60 months": (dur < 60) & (dur != -9),
        "age > 3, age < 135 and grade I": age.between(4, 134) & (X["grade"] == "I"),
        "Central <=50K": X["Central"] == "<=50K",
    }
    check(open_page(url), wanted)


def test_the_filter_of_a_number_names_the_tables_own_answers(open_page, url):
    page = open_page(url)
    for band in page.locator("#answer option").all_inner_texts()[1:]:
        page.select_option("#answer", label=band)
        shown = page.locator("#table tbody tr:not([hidden]) .answer").all_inner_texts()
        shown.sort(key=lambda text: float(text.replace("$", "").replace(",", "")))
        assert band.split(" to ") in ([shown[0], shown[-1]], [*{*shown}])


def test_the_page_says_how_it_read_a_query_and_what_to_try(open_page, url):
    page = open_page(url)
    for query, said in {
        "dur -9": f'6 of {N} shown: Length of loan is "not known".',
        "grade I grade II": 'No row meets all of these: grade is "I" (6); and grade is "II" (6).',
        "grade II lenght": "No row, column or value in this report is called “lenght”.",
        "grade II age 134": "“134” is not a value of age in this report's rows.",
    }.items():
        page.fill("#search", query)
        assert page.text_content("#found").startswith(said)
    page.locator("#offers button").first.click()
    assert page.input_value("#search") == "grade II age = 135"
    assert 'grade is "II"' in page.text_content("#found")
    assert "age is 135" in page.text_content("#found")
