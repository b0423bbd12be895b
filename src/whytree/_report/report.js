"use strict";

const byId = (id) => document.getElementById(id);
const table = byId("table");
const rows = [...table.tBodies[0].rows];
const linkOf = (row) => row.querySelector("a");
const scroller = table.parentElement;
const columns = table.dataset.columns.toLowerCase().split("\t");
const collator = new Intl.Collator("en", { numeric: true });
const title = document.title;
let opened = null;
let place = null; // how far the front page and its table were scrolled

// A number must be the whole value, so that "age 35" finds neither 135 nor 35.5.
function hasCell(row, terms) {
  return row.dataset.values.toLowerCase().split("\t").some((value, i) => terms.every((term) => {
    const number = Number(term.replaceAll(",", ""));
    if (Number.isNaN(number) || Number.isNaN(Number(value))) return `${columns[i]} ${value}`.includes(term);
    return number === Number(value) || columns[i].split(/\s+/).includes(term);
  }));
}

// All the words must be in one place: the name, an answer, a factor, or a column with its value.
function matches(row, terms) {
  const named = [...row.querySelectorAll("th, .answer, .truth")].map((cell) => cell.textContent);
  const factors = [...row.querySelectorAll(".factor")].map((factor) => factor.firstChild.textContent);
  const holdsAll = (text) => terms.every((term) => text.toLowerCase().includes(term));
  return [...named, ...factors].some(holdsAll) || hasCell(row, terms);
}

function filter() {
  const search = byId("search").value.trim();
  const terms = search.toLowerCase().split(/\s+/);
  const answer = byId("answer");
  const onlyWrong = byId("wrong")?.checked;
  for (const row of rows) {
    row.hidden = !(
      matches(row, terms) &&
      (!answer.value || row.dataset.answers.split(" ").includes(answer.value)) &&
      (!onlyWrong || "wrong" in row.dataset)
    );
  }
  const isExact = (row) => linkOf(row).textContent.toLowerCase() === search.toLowerCase();
  const order = [...rows.filter(isExact), ...rows.filter((row) => !isExact(row))];
  if (order.some((row, i) => row !== table.tBodies[0].rows[i])) table.tBodies[0].append(...order);
  byId("count").value = `${rows.filter((row) => !row.hidden).length} of ${rows.length} shown`;
  const filters = [
    search && `search for "${search}"`,
    answer.value && `answer ${answer.selectedOptions[0].text}`,
    onlyWrong && "only where the model is wrong",
  ].filter(Boolean);
  byId("filtered").textContent = filters.length ? `${byId("count").value}: ${filters.join("; ")}.` : "";
}

function compare(one, other) {
  return one.dataset.key && other.dataset.key
    ? one.dataset.key - other.dataset.key
    : collator.compare(one.textContent, other.textContent);
}

function sort(heading) {
  const direction = heading.ariaSort === "ascending" ? -1 : 1;
  const column = heading.cellIndex;
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = direction > 0 ? "ascending" : "descending";
  rows.sort((one, other) => direction * compare(one.cells[column], other.cells[column]));
  filter();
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
table.tHead.addEventListener("click", ({ target }) => target.closest("th") && sort(target.closest("th")));
table.tBodies[0].addEventListener("click", ({ target }) => {
  const row = target.closest("tr");
  if (row && !target.closest("a") && getSelection().isCollapsed) linkOf(row).click();
});
byId("detail").addEventListener("click", ({ target }) => target.dataset.copy && copy(target));
addEventListener("keydown", ({ key }) => key === "Escape" && opened && (location.hash = "rows"));
addEventListener("hashchange", route);
addEventListener("scroll", remember, true);
addEventListener("click", remember, true);
addEventListener("pageshow", filter); // after Back, the browser fills the controls in again
filter();
route();
