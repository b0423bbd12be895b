import os
import re
import shutil
import signal
import sqlite3
import subprocess
import threading
import unicodedata
from functools import partial
from pathlib import Path
from urllib.request import url2pathname
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor
from sksurv.ensemble import RandomSurvivalForest
from sksurv.util import Surv

import whytree
from tests.display import awkward
from tests.display.test_report import JARGON, read

N = 60  # more rows than are packed together
PRINTED_WIDTH = 703  # pixels of an A4 between its margins
SHOWN = "#table tbody tr:not([hidden])"


@pytest.fixture(scope="module")
def rows():
    X, score = awkward.table(N, seed=1)
    ids = [awkward.SCRIPT, "a b/ç#1%", *(f"case-{i}" for i in range(2, N))]
    return X.assign(**{"<id>": ids}), np.where(score > 0, awkward.YES, awkward.NO)


@pytest.fixture(scope="module")
def url(explainer, rows, tmp_path_factory):
    path, (X, y) = tmp_path_factory.mktemp("report") / "report.html", rows
    words = {"title": awkward.SCRIPT, "description": awkward.SCRIPT}
    return explainer.report(X, path, y=y, id_column="<id>", precision=0.9, **words).as_uri()


def names(page):
    return page.locator(f"{SHOWN} a").all_text_contents()


def wait_for_row(page, name):
    page.get_by_role("heading", name=f"<id> {name}", exact=True).wait_for()


def printed(page, **paper):
    """Return the text of each sheet of a PDF, and its smallest type in points."""
    if shutil.which("pdftohtml") is None:
        pytest.skip("There is no pdftohtml on PATH.")
    command = ["pdftohtml", "-xml", "-i", "-stdout", "-zoom", "3", "-", "unused"]
    document = page.pdf(**paper or {"format": "A4"})
    done = subprocess.run(command, input=document, capture_output=True, check=True)
    sheets = ElementTree.fromstring(done.stdout).findall("page")
    sizes = [int(font.get("size")) / 3 for sheet in sheets for font in sheet.iter("fontspec")]
    texts = ["".join("".join(sheet.itertext()).split()) for sheet in sheets]
    return [unicodedata.normalize("NFKC", text) for text in texts], min(sizes)  # "fi" is one glyph


def test_the_parts_of_each_page_agree(url, rows, explainer, fitted):
    (front, cells, pages), (X, y) = read(Path(url2pathname(url.removeprefix("file:")))), rows
    reasons, changes = explainer.reasons(X), explainer.counterfactuals(X)
    rules, short, clashes = explainer.rules(X), explainer.rules(X, precision=0.9), 0
    for i, page in enumerate(pages):
        opening = page[: page.index("A change is not advice")]
        assert all(f.feature in opening and f.feature in cells[i][4] for f in reasons[i].factors)
        assert all(f"{change.feature} from" in opening for change in changes[i].changes)
        assert page.count(cells[i][2]) >= 3  # the heading, the reason and the paths
        shorter = short[i].status == "estimated" and len(short[i]) < len(rules[i]) > 1
        assert ("The short rule" in page) == shorter
        clash = shorter and short[i].covers(changes[i].row)[0]
        assert ("The change above" in page) == clash
        clashes += clash
    assert clashes
    assert not re.search(JARGON, " ".join([front, *pages]))
    assert f"wrong about {(fitted[0].predict(X) != y).sum()} of the {N} rows" in front
    assert re.search(r"What drives the model.*segments? where the model predicts", front)


def test_every_way_back_keeps_the_place_and_the_filters(open_page, url, tmp_path):
    page = open_page(url)
    where = "[scrollY, document.querySelector('#rows .scroll').scrollTop]"
    link = page.get_by_role("link", name="case-30", exact=True)
    link.evaluate("link => link.scrollIntoView({block: 'center'})")
    place = page.evaluate(where)
    assert min(place) > 0
    for leave in (
        page.go_back,
        page.get_by_text("All rows").click,
        partial(page.press, "body", "Escape"),
    ):
        link.click()
        wait_for_row(page, "case-30")
        leave()
        page.locator("#table a:focus").wait_for()
        assert page.evaluate(where) == place
    page.check("#wrong")
    wrong = names(page)
    (other := tmp_path / "other.html").write_text("Elsewhere")
    page.goto(other.as_uri())
    page.go_back()
    page.locator("#wrong:checked").wait_for()
    assert names(page) == wrong
    sheets, smallest = printed(page)
    assert f"{len(wrong)}of{N}shown:themodeliswrong" in "".join(sheets)
    assert "".join(sheets).count("case-") == sum("case-" in name for name in wrong)
    assert smallest >= 9


def test_the_view_survives_a_reload_on_any_page(open_page, url):
    page = open_page(url)
    page.fill("#search", "<b>bold</b>")
    page.select_option("#answer", label=awkward.YES)
    for heading in "<id>", "Probability", "Probability":
        page.get_by_role("button", name=heading).click()
    view = names(page), page.text_content("#found")
    assert 1 < len(view[0]) < N
    page.reload()
    assert (names(page), page.text_content("#found")) == view
    for leave in page.go_back, page.get_by_text("All rows").click:
        page.locator(f"{SHOWN} a").first.click()
        wait_for_row(page, view[0][0])
        assert "bold" not in page.url
        page.reload()
        page.get_by_role("link", name="Next").click()
        wait_for_row(page, view[0][1])
        page.go_back()
        wait_for_row(page, view[0][0])
        leave()
        page.locator("#table").wait_for()
        page.reload()
        assert (names(page), page.text_content("#found")) == view


def test_search_and_filters(open_page, url, rows, fitted):
    page, (X, y) = open_page(url), rows
    ids, answers = X["<id>"], fitted[0].predict(X)
    assert names(page) == list(ids)
    page.fill("#search", "CASE-5")
    assert names(page) == ["case-5"]
    assert page.text_content("#found") == f"1 of {N} shown: <id> is case-5."
    page.fill("#search", f"{awkward.KIND} <b>bold</b>")
    assert names(page) == list(ids[X[awkward.KIND] == "<b>bold</b>"])
    page.fill("#search", "")
    page.select_option("#answer", label=awkward.YES)
    assert names(page) == list(ids[answers == awkward.YES])
    page.check("#wrong")
    assert names(page) == list(ids[(answers == awkward.YES) & (answers != y)]) != []


def test_sorting_is_by_number(open_page, url, rows, fitted):
    page, (X, _) = open_page(url), rows
    chance = dict(zip(X["<id>"], fitted[0].predict_proba(X).max(axis=1), strict=True))
    for descending in False, True:
        page.get_by_role("button", name="Probability").click()
        assert [chance[name] for name in names(page)] == sorted(chance.values(), reverse=descending)
    page.get_by_role("button", name="<id>").click()
    assert names(page)[2:] == list(X["<id>"][2:])  # case-9 comes before case-10


@pytest.mark.parametrize("i", [0, 1, N - 1])
def test_a_rows_link_opens_its_own_rule(open_page, url, rows, explainer, i):
    page, (X, _) = open_page(url), rows
    page.get_by_role("button", name="Probability").click()
    page.get_by_role("link", name=X["<id>"][i], exact=True).click()
    wait_for_row(page, X["<id>"][i])
    again = open_page(page.url)
    wait_for_row(again, X["<id>"][i])
    card, rule = again.locator("section", has_text="The proved rule").last, explainer.rule(X.loc[i])
    assert card.locator(".wt-line").count() == len(rule)
    assert all(str(condition) in card.text_content() for condition in rule.conditions)
    assert (
        again.locator(
            "img:not(.wt-picture), script:not(:last-child), i:text('yes'), b:text-is('bold')"
        ).count()
        == 0
    )
    assert again.title().endswith(awkward.SCRIPT)
    page.go_back()
    page.locator("#table").wait_for()


TYPE_EACH = """values => values.map(value => {
  const box = document.querySelector("[data-part=value]");
  box.value = value;
  box.dispatchEvent(new Event("input", {bubbles: true}));
  return document.querySelector(".what-if output").value;
})"""


def around_thresholds(forest, index, seen):
    """Return values on and beside each of an input's thresholds, and beside float32's rounding."""
    cuts = np.concatenate([t.tree_.threshold[t.tree_.feature == index] for t in forest])
    if seen.dtype.kind == "i":
        return np.arange(seen.min(), seen.max() + 1)
    single = cuts[(seen.min() < cuts) & (cuts < seen.max())].astype("f4")
    halves = [(single.astype(float) + np.nextafter(single, np.float32(x))) / 2 for x in (-9e9, 9e9)]
    near = np.concatenate([cuts, *halves])
    near = near[(seen.min() < near) & (near < seen.max())]
    return np.unique([near, np.nextafter(near, np.inf), np.nextafter(near, -np.inf)])


def test_what_if_gives_the_models_own_answers(open_page, url, rows, fitted):
    (model, background, _), row = fitted, rows[0].iloc[[2]].drop(columns="<id>")
    own = model.predict(row)[0]
    page = open_page(f"{url}#row=case-2", has_touch=True)
    output = page.locator(".what-if output")

    def check(name, values, texts):
        changed = row.loc[row.index.repeat(len(values))].assign(**{name: values})
        answers = model.predict(changed)
        assert [awkward.YES in text.split(", and ")[0] for text in texts] == list(
            answers == awkward.YES
        )
        chances = 100 * model.predict_proba(changed)[:, list(model.classes_).index(own)]
        assert [float(re.search(r"([\d.]+)%\.$", x)[1]) for x in texts] == pytest.approx(
            chances, abs=0.51
        )
        return answers

    for index, name in (4, awkward.NUMBER), (5, "age (years)"), (6, "age-years"):
        page.select_option("[data-part=column]", label=name)
        values = around_thresholds(model[-1], index, background[name])
        answers = check(name, values, page.evaluate(TYPE_EACH, [*map(repr, values.tolist())]))
        words = page.locator(".what-if li", has=page.get_by_text(name, exact=True)).inner_text()
        assert ("turns to" in words) == any(answers != own)
        if name == awkward.NUMBER:
            low, high = map(float, re.search(r": from (\S+) to ([\d.]*\d)", words).groups())
            assert set(answers[(low <= values) & (values <= high)]) == set(model.classes_) - {own}
    assert page.evaluate(TYPE_EACH, ["7"])[0].startswith("Enter a number from")

    page.select_option("[data-part=column]", label="age (years)")
    slider = page.locator("[data-part=slider]")
    ages = []
    for move in (
        partial(slider.press, "End"),
        slider.click,
        partial(slider.tap, position={"x": 2, "y": 40}),
    ):
        move()
        ages.append(int(page.input_value("[data-part=value]")))
        check("age (years)", ages[-1:], [output.inner_text()])
    assert background["age (years)"].max() == ages[0] > ages[1] > ages[2]
    page.select_option("[data-part=column]", label=awkward.KIND)
    for i in range(len(awkward.CATEGORIES)):
        page.locator("[data-part=choices] button").nth(i).tap()
        kind = next(
            x for x in awkward.CATEGORIES if x[:2] in output.inner_text().split(" at ")[1][:5]
        )
        check(awkward.KIND, [kind], [output.inner_text()])


def test_what_if_follows_a_number_with_a_unit_and_a_code(open_page, tmp_path):
    X, score = awkward.table()
    X = X[["age (years)"]].where(X.index.to_series() % 9 > 0, 50, axis=0)
    model = RandomForestRegressor(5, max_depth=5, random_state=0).fit(X, 3000 * score)
    columns = {"age (years)": {"codes": {50: "unknown"}}}
    outputs = {"price": {"unit": "$", "decimals": 0}}
    explainer = whytree.Explainer(model, X, columns=columns | outputs, output_names=["price"])
    page = open_page(explainer.report(X[1:2], tmp_path / "a.html").as_uri() + "#row=1")
    page.locator(".what-if output:not(:empty)").wait_for()
    ages = X.drop_duplicates()
    texts = page.evaluate(TYPE_EACH, ages["age (years)"].tolist())
    for age, text, price in zip(ages["age (years)"], texts, model.predict(ages), strict=True):
        shown = f"{'-' * int(price < 0)}${abs(price):.0f}."
        assert text.replace(",", "").endswith("no answer is known." if age == 50 else shown)


def test_a_link_to_no_row_says_so(open_page, url):
    assert open_page(f"{url}#row=nobody").locator("#lost").is_visible()
    assert not open_page(url).locator("#lost").is_visible()


def test_the_keyboard_is_enough(open_page, url, rows):
    page, (X, _) = open_page(url), rows
    first, second, *_ = X["<id>"][X[awkward.KIND] == "=1+1"]
    page.focus("#search")
    page.keyboard.type("=1+1")
    for _ in range(2 + 6 + 1):  # the filters, the headings, and the first row
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    wait_for_row(page, first)
    for key in "Shift+Tab", "Shift+Tab", "Enter":  # past Print, to Next
        page.keyboard.press(key)
    wait_for_row(page, second)
    page.keyboard.press("Escape")
    page.locator("#table a:focus", has_text=second).wait_for()


def test_copied_text_and_sql_are_the_rules(open_page, url, rows, explainer):
    X = rows[0]
    short = explainer.rules(X, precision=0.9)
    i = next(i for i in range(2, N) if 0 < len(short[i]) < len(explainer.rule(X.loc[i])))
    page = open_page(f"{url}#row=case-{i}", permissions=["clipboard-read", "clipboard-write"])
    wait_for_row(page, f"case-{i}")
    copied = []
    for button in page.locator("[data-copy]").all():
        button.click()
        button.filter(has_text="Copied").wait_for()
        copied.append(page.evaluate("navigator.clipboard.readText()"))
    rules = short[i], explainer.rule(X.loc[i])
    for text, rule in zip(copied[::2], rules, strict=True):
        assert [x for x in text.split("\n") if " above," not in x] == str(rule).split("\n")
    assert copied[3].startswith(f"/* proved: {rules[1].claim} */")
    assert "not proved" in copied[1]
    database = sqlite3.connect(":memory:")
    X.to_sql("t", database)
    for sql, rule in zip(copied[1::2], rules, strict=True):
        found = [row for (row,) in database.execute(f'SELECT "index" FROM t WHERE {sql}')]
        assert sorted(found) == list(X.index[rule.covers(X)])
    database.close()


def test_without_a_clipboard_the_text_is_shown(open_page, url):
    page = open_page(f"{url}#row=case-2")
    page.evaluate("delete Navigator.prototype.clipboard")
    page.get_by_text("Copy as text").last.click()
    assert "Proved for every input" in page.input_value("textarea")


def test_nothing_sticks_out_at_phone_width(open_page, url):
    page = open_page(url, viewport={"width": 360, "height": 700}, color_scheme="dark")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.locator(f"{SHOWN} a").first.click()
    wait_for_row(page, awkward.SCRIPT)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.goto(f"{url}#row=case-2")
    wait_for_row(page, "case-2")
    assert page.evaluate("document.querySelector('.opening').getBoundingClientRect().bottom") < 700
    assert page.evaluate("document.documentElement.scrollWidth") == 360


SMALL_TARGETS = """() => [...document.querySelectorAll("a, button, select, input")]
  .map(target => target.type === "checkbox" ? target.closest("label") : target)
  .filter(target => target.offsetWidth && Math.min(target.offsetWidth, target.offsetHeight) < 44)
  .map(target => target.outerHTML)"""


def test_a_phone_has_labels_and_large_targets(open_page, url):
    page = open_page(url, viewport={"width": 375, "height": 700}, has_touch=True)
    labels = page.locator("#table tbody tr:first-child td:not(.wide)").evaluate_all(
        "cells => cells.map(cell => getComputedStyle(cell, '::before').content)"
    )
    assert [re.match(r'"(\w+)', label)[1] for label in labels] == [
        "Prediction",
        "Probability",
        "True",
        "Proved",
    ]
    assert page.evaluate(SMALL_TARGETS) == []
    page.fill("#search", "case")
    assert page.locator("#offers button").count()
    assert page.evaluate(SMALL_TARGETS) == []
    page.goto(f"{url}#row=case-2")
    wait_for_row(page, "case-2")
    assert page.evaluate(SMALL_TARGETS) == []


def test_a_printed_row_is_a_whole_record(open_page, url, rows, explainer):
    page = open_page(f"{url}#row=case-2")
    wait_for_row(page, "case-2")
    sheets, smallest = printed(page)
    assert smallest >= 9
    assert len(sheets) > 1
    for sheet in sheets:
        assert all(text in sheet for text in ("case-2", explainer.fingerprint, "notadvice"))
    assert all(
        "".join(x.split()) in "".join(sheets)
        for x in page.locator(".what-if li button").all_inner_texts()
    )
    assert "theanswerturnsto" in "".join(sheets)
    values = "".join(sheets).partition("VALUES")[2]
    assert all(
        str(value) in values for value in rows[0].select_dtypes("number").astype(object).loc[2]
    )


def test_a_printed_table_repeats_its_headings(open_page, url):
    with_rows = [sheet for sheet in printed(open_page(url))[0] if "case-" in sheet]
    assert len(with_rows) > 1
    assert all("<id>PredictionProbability" in sheet for sheet in with_rows)


@pytest.mark.parametrize("link", ["", "#row=case-2"])
def test_no_sheet_holds_only_the_footer(open_page, url, link):
    page = open_page(url + link, viewport={"width": PRINTED_WIDTH, "height": 700})
    page.locator("#detail h1" if link else "#table").wait_for()
    page.emulate_media(media="print")
    height = page.locator("main").bounding_box()["height"] + 100  # the margins, and half a line
    [sheet], _ = printed(page, width="210mm", height=f"{height:.0f}px")
    assert "Madebywhytree" in sheet


# A label's text is an `::after`, whose box can only be worked out from its style.
CLASHING_LABELS = """() => [...document.querySelectorAll(".wt-scale, .wt-chart")].flatMap(scale => {
  const boxes = [...scale.querySelectorAll(".wt-label:not([data-text=''])")].map(label => {
    const style = getComputedStyle(label, "::after");
    const width = parseFloat(style.width);
    const left = label.offsetLeft + width * (parseFloat(style.translate) || 0) / 100;
    return {left, right: left + width, above: parseFloat(style.top) < 0, text: label.dataset.text};
  });
  const gap = (a, b) => b.left - a.right + 3 * / $/.test(a.text);
  return boxes.flatMap(a => boxes
    .filter(b => a.above === b.above && a.left < b.left && gap(a, b) < 2.5)
    .map(b => [a.text, b.text]));
})"""


def test_axis_labels_stay_apart(open_page, tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.lognormal(10, [0.2, 0.5, 1], (120, 3)).round()).add_prefix("x")
    y = Surv.from_arrays(np.ones(120, bool), 60_000 * X.sum(axis=1).rank(pct=True))
    model = RandomSurvivalForest(3, max_depth=4, random_state=0).fit(X, y)
    url = whytree.Explainer(model, X).report(X[:3], tmp_path / "a.html").as_uri()
    page = open_page(url)
    for row in range(3):
        page.goto(f"{url}#row={row}")
        page.get_by_role("heading", name=f"Row {row}", exact=True).wait_for()
        for media, width in ("print", PRINTED_WIDTH), ("screen", 320), ("screen", 730):
            page.emulate_media(media=media)
            page.set_viewport_size({"width": width, "height": 700})
            assert page.evaluate(CLASHING_LABELS) == []


def test_a_row_opens_in_firefox(url, tmp_path):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if program is None:
        pytest.skip("There is no Firefox on PATH.")
    # Playwright drives only its own build. So a page frames the report, and prints what it sees.
    (frame := tmp_path / "frame.html").write_text(
        f'<iframe src="{url}#row=case-2"></iframe><script>setInterval(() => {{'
        'const row = frames[0].document.getElementById("detail");'
        "if (row?.innerText) dump(`SEEN ${JSON.stringify(row.innerText)}\\n`) }, 100)</script>"
    )
    settings = {
        "browser.dom.window.dump.enabled": "true",
        "security.fileuri.strict_origin_policy": "false",
        "network.dns.disabled": "true",
        "dom.ipc.processPrelaunch.enabled": "false",
    }
    lines = [f'user_pref("{name}", {value});' for name, value in settings.items()]
    (tmp_path / "user.js").write_text("\n".join(lines))
    command = [program, "--headless", "--offline", "--no-remote", "--profile", tmp_path, frame]
    options = {"env": os.environ | {"HOME": str(tmp_path)}, "start_new_session": True}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as firefox:
        stop = partial(os.killpg, firefox.pid, signal.SIGKILL)
        (timer := threading.Timer(120, stop)).start()
        seen = next((line for line in firefox.stdout if line.startswith("SEEN")), "")
        timer.cancel()
        stop()
    assert "<id> case-2" in seen
    assert "Mainly because" in seen


def test_the_overview_needs_no_script(open_page, url, explainer):
    page = open_page(url, java_script_enabled=False)
    assert len(names(page)) == N
    assert explainer.fingerprint in page.inner_text(".overview")
    assert awkward.SCRIPT in page.inner_text("#drivers")
    assert page.locator("#drivers img").evaluate_all("all => all.map(x => x.naturalWidth > 0)")[0]
    assert "agrees with the model" in page.inner_text("#tree")
    assert not page.locator("#filters").is_visible()
