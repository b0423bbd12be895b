const byId = (id) => document.getElementById(id);
const table = byId("table");
const rows = [...table.tBodies[0].rows];
const linkOf = (row) => row.querySelector("a");
const scroller = table.parentElement;
const search = searchOf(table, JSON.parse(byId("values").content.textContent));
const collator = new Intl.Collator("en", { numeric: true });
const title = document.title;
let opened = null;
let sorted = null; // the column, and 1 or -1
let place = null; // how far the front page and its table were scrolled

function where(said, keeps) {
  return { said, rows: new Set([...rows.keys()].filter((i) => keeps(rows[i].dataset))) };
}

// Say how the query was read. If no row is left, show which term is to blame.
function understood(terms, count) {
  if (!terms.length) return "";
  const each = count || terms.length < 2 ? terms.map(({ said }) => said) : terms.map(({ said, rows }) => `${said} (${rows.size})`);
  const lead = count ? `${count} of ${rows.length} shown` : `No row meets ${terms.length > 1 ? "all of these" : "this"}`;
  return `${lead}: ${each.join("; and ")}.`;
}

function offerButton(before, text) {
  return Object.assign(document.createElement("button"), { type: "button", value: before + text, textContent: text });
}

function filter() {
  const { terms, fault, offers, before } = search(byId("search").value.trim());
  const { value, selectedOptions } = byId("answer");
  if (value) terms.push(where(`the answer is ${selectedOptions[0].text}`, (row) => row.answers.split(" ").includes(value)));
  if (byId("wrong")?.checked) terms.push(where("the model is wrong", (row) => "wrong" in row));
  rows.forEach((row, i) => (row.hidden = Boolean(fault) || !terms.every((term) => term.rows.has(i))));
  const help = offers.length ? "Try:" : "Type a row's name, or a column and its value.";
  const count = rows.filter((row) => !row.hidden).length;
  byId("found").value = fault ? `${fault} Search takes whole values, and < or > with a column of numbers. ${help}` : understood(terms, count);
  byId("offers").replaceChildren(...offers.map((text) => offerButton(before, text)));
  save();
}

function compare(one, other) {
  return one.dataset.key && other.dataset.key
    ? one.dataset.key - other.dataset.key
    : collator.compare(one.textContent, other.textContent);
}

function sort(column, direction) {
  sorted = [column, direction];
  for (const heading of table.tHead.rows[0].cells) {
    heading.ariaSort = heading.cellIndex !== column ? null : direction > 0 ? "ascending" : "descending";
  }
  table.tBodies[0].append(...rows.toSorted((one, other) => direction * compare(one.cells[column], other.cells[column])));
}

// The view is kept in the tab's history. In the address, a row's link would pass the query on.
function save() {
  const view = { query: byId("search").value, answer: byId("answer").value, wrong: byId("wrong")?.checked, sorted };
  history.replaceState(view, "");
}

function restore(view) {
  byId("search").value = view.query;
  byId("answer").value = view.answer;
  if (byId("wrong")) byId("wrong").checked = view.wrong;
  if (view.sorted && view.sorted[0] < rows[0].cells.length) sort(...view.sorted);
}

// Each row's page was escaped and compressed when the report was written.
async function unpack(row) {
  const packed = byId(`pack${row.dataset.pack}`).content.textContent;
  const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const { lines, pages } = await new Response(stream).json();
  return pages[row.dataset.page].map((number) => lines[number]).join("\n");
}

function pointAt(link, row) {
  if (row) link.href = linkOf(row).hash;
  else link.removeAttribute("href");
}

function showRow(row, html) {
  const shown = [...table.tBodies[0].rows].filter((other) => !other.hidden || other === row);
  pointAt(byId("previous"), shown[shown.indexOf(row) - 1]);
  pointAt(byId("next"), shown[shown.indexOf(row) + 1]);
  byId("detail").innerHTML = html;
  byId("front").hidden = true;
  byId("back").hidden = false;
  const heading = byId("detail").querySelector("h1");
  document.title = `${heading.textContent} · ${title}`;
  if (!document.activeElement.matches("#previous[href], #next[href]")) heading.focus();
  scrollTo(0, 0);
  opened = row;
}

function showFront() {
  byId("front").hidden = false;
  byId("back").hidden = true;
  document.title = title;
  if (opened && place) {
    scrollTo(0, place.page);
    scroller.scrollTop = place.table;
  }
  if (opened) linkOf(opened).focus(); // which scrolls only if Next has led out of sight
  opened = null;
}

function remember() {
  if (!opened && !location.hash.includes("=")) place = { page: scrollY, table: scroller.scrollTop };
}

async function route() {
  const hash = location.hash;
  const row = rows.find((candidate) => linkOf(candidate).hash === hash);
  byId("lost").hidden = Boolean(row) || !hash.includes("=");
  if (!row) return showFront();
  const html = await unpack(row);
  if (location.hash === hash) showRow(row, html);
}

// A page that is served without HTTPS may not use the clipboard, so the text is shown instead.
async function copy(button) {
  const label = (button.dataset.label ??= button.textContent);
  try {
    await navigator.clipboard.writeText(button.dataset.copy);
    button.textContent = "Copied";
    setTimeout(() => (button.textContent = label), 1500);
  } catch {
    const card = button.closest("section");
    const box = card.querySelector("textarea") ?? document.createElement("textarea");
    Object.assign(box, { value: button.dataset.copy, readOnly: true, rows: 6, ariaLabel: label });
    card.append(box);
    box.focus();
    box.select();
  }
}

byId("filters").hidden = false;
byId("filters").addEventListener("input", filter);
byId("filters").addEventListener("submit", (event) => event.preventDefault());
byId("print").addEventListener("click", () => print());
byId("offers").addEventListener("click", ({ target }) => {
  if (!target.value) return;
  byId("search").value = target.value;
  byId("search").focus();
  filter();
});
table.tHead.addEventListener("click", ({ target }) => {
  const heading = target.closest("th");
  if (heading) sort(heading.cellIndex, heading.ariaSort === "ascending" ? -1 : 1);
  save();
});
table.tBodies[0].addEventListener("click", ({ target }) => {
  const row = target.closest("tr");
  if (row && !target.closest("a") && getSelection().isCollapsed) linkOf(row).click();
});
byId("detail").addEventListener("click", ({ target }) => target.dataset.copy && copy(target));
addEventListener("keydown", ({ key }) => key === "Escape" && opened && (location.hash = "rows"));
addEventListener("hashchange", route);
addEventListener("hashchange", save);
addEventListener("scroll", remember, true);
addEventListener("click", remember, true);
if (history.state) restore(history.state);
filter();
route();
