"use strict";

// Search: a query is read as names and values that the report holds. Only whole ones match.
function searchOf(table, values) {
  const MOST_NAMED = 3; // readings of one term
  const MOST_OFFERED = 8;
  const ENDS = /(?<=\S)(?=$|[\s=<>;]|,(?!\d)|:(?!\d\d))/g; // where a name or a value may end
  const LINK = /^\s*(?:==?|:|is(?=\s))?\s*/i; // between a column and its value
  const BOUND = /^\s*([<>])(=?)\s*(\S.*)$/s;
  const BETWEEN = /^\s*(?:$|[,;:]\s*(?:and\s+)?|and(?:\s+|$))/i; // two terms

  const unquoted = (text) => /^(["']).*\1$/s.test(text) ? text.slice(1, -1).replace(/\\(["\\])/g, "$1") : text;

  // Phones curl quotes, and a page shows any run of spaces as one.
  function plain(text) {
    const straight = text.replace(/[“”„]/g, '"').replace(/[‘’]/g, "'").replaceAll("−", "-");
    return straight.normalize("NFC").toLowerCase().replace(/\s+/g, " ");
  }

  function loose(text, unit) {
    const bare = unquoted(plain(text)).trim().replace(/,(?= |\d{3}(?!\d))/g, "");
    const number = bare.replace(plain(unit), "").trim();
    if (!/^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/.test(number)) return bare;
    return /^\d+$/.test(number) ? number : `${Number(number)}`; // an identifier keeps its digits
  }

  // Return a look-up of entries by their `spellings`. The strictest way that finds any counts, so
  // that "a" and "A" stay apart where a column has both.
  function finder(entries, unit = "") {
    const folds = [String, unquoted, plain, (text) => loose(text, unit)];
    const ways = [0, 1].flatMap((spelling) => folds.map((fold) => ({ spelling, fold })));
    return (text) => {
      for (const way of ways) {
        way.index ??= grouped(entries, ({ spellings }) => way.fold(spellings[way.spelling] ?? spellings[0]));
        const found = way.index.get(way.fold(text));
        if (found) return found;
      }
      return [];
    };
  }

  function grouped(items, keyOf) {
    const groups = new Map();
    for (const item of items) {
      const key = keyOf(item);
      if (!groups.has(key)) groups.set(key, []);
      groups.get(key).push(item);
    }
    return groups;
  }

  // `cells` hold a row's number, its value as shown and, if that differs, its value in the data.
  function columnOf(spellings, unit, cells) {
    const groups = grouped(cells, ([, ...spelled]) => spelled.join("\n"));
    const values = [...groups.values()].map((same) => ({ spellings: same[0].slice(1), rows: same.map(([row]) => row) }));
    return { spellings, title: spellings[0], unit, values, find: finder(values, unit) };
  }

  function ofTable(heading) {
    const texts = (row) => [...row.cells[heading.cellIndex].querySelectorAll("a, span:not(.factor)")];
    const cells = rows.flatMap((row, i) => texts(row).map((text) => [i, text.textContent]));
    return columnOf([heading.textContent, heading.dataset.name], heading.dataset.unit, cells);
  }

  function ofData({ spellings, unit, values, held }) {
    return columnOf(spellings, unit, held.map((value, i) => [i, ...values[value]]).filter((cell) => cell.length > 1));
  }

  const rows = [...table.tBodies[0].rows];
  const shown = [...table.tHead.rows[0].cells].map(ofTable);
  const names = shown[0];
  const factors = shown[table.querySelector("thead .wide").cellIndex];
  const data = values.map(ofData);
  const columns = [...shown, ...data];
  const findColumns = finder(columns);

  function valuesAs(column, text) {
    return column.find(text).map(({ spellings, rows }) => ({ said: `${column.title} is ${spellings[0]}`, rows }));
  }

  // A bound is on the numbers as they are shown. A code, a category or a gap is no number.
  function valuesBeyond(column, text) {
    const [, side, orEqual, typed = ""] = text.match(BOUND) ?? [];
    const read = (shown) => (/^$|^"/.test(shown) ? NaN : Number(loose(shown, column.unit).replace(/inf$/, "Infinity")));
    const limit = read(typed);
    if (Number.isNaN(limit) || !data.includes(column)) return [];
    const numbers = column.values.map(({ spellings, rows }) => ({ number: read(spellings[0]), rows }));
    if (numbers.every(({ number }) => Number.isNaN(number))) return [];
    const meets = ({ number }) => (number === limit ? orEqual : side === "<" ? number < limit : number > limit);
    return [{ said: `${column.title} ${side}${orEqual} ${typed}`, rows: numbers.filter(meets).flatMap(({ rows }) => rows) }];
  }

  function factorAs(column) {
    const found = factors.values.find(({ spellings }) => spellings[0] === column.title);
    return { said: `${column.title} is among the ${factors.title.toLowerCase()}`, rows: found?.rows ?? [] };
  }

  // Return all that a text can mean. A row's name, or a column with its value, leaves no doubt.
  function readings(text, heads) {
    const sure = valuesAs(names, text);
    for (const { column, end } of heads.filter((head) => head.end < text.length)) {
      const rest = text.slice(end);
      const literal = /^\s/.test(rest) ? valuesAs(column, rest.trim()) : [];
      const ways = [literal, valuesAs(column, rest.replace(LINK, "")), valuesBeyond(column, rest)];
      sure.push(...(ways.find((found) => found.length) ?? []));
    }
    if (sure.length) return sure;
    const named = heads.filter(({ column, end }) => end === text.length && data.includes(column));
    const others = columns.filter((column) => column !== factors || !named.length);
    return [...named.map(({ column }) => factorAs(column)), ...others.flatMap((column) => valuesAs(column, text))];
  }

  // Read the longest term at the start of a text.
  function firstTerm(text) {
    const ends = [...text.matchAll(ENDS)].map(({ index }) => index).reverse();
    const heads = ends.flatMap((end) => findColumns(text.slice(0, end)).map((column) => ({ column, end })));
    for (const end of ends) {
      const found = readings(text.slice(0, end), heads);
      const isHead = end === heads[0]?.end;
      if (isHead && !(found.length && BETWEEN.test(text.slice(end)))) {
        return noValue(heads[0].column, text.slice(end).replace(LINK, ""));
      }
      if (!found.length) continue;
      const said = [...new Set(found.map((one) => one.said))];
      if (said.length > MOST_NAMED + 1) said.splice(MOST_NAMED, Infinity, `${said.length - MOST_NAMED} more like these`);
      return { end, said: said.join(" or "), rows: new Set(found.flatMap((one) => one.rows)) };
    }
    return unknown(text);
  }

  const holds = ({ spellings }, part) => spellings.some((text) => text && plain(text).includes(part));
  const offer = (column, value) => `${column.title} = ${value.spellings[0]}`;

  function noValue(column, text) {
    const typed = text.split(/[,;] | and /)[0];
    const part = loose(typed.replace(/^[<>=\s"']+/, ""), column.unit);
    const distance = (value) => Math.abs(loose(value.spellings[0], column.unit) - parseFloat(part));
    const rank = (value) => (distance(value) >= 0 ? distance(value) : holds(value, part) ? 0 : Number.MAX_VALUE);
    const nearest = column.values.toSorted((one, other) => rank(one) - rank(other));
    return {
      fault: typed ? `“${typed}” is not a value of ${column.title} in this report's rows.` : `${column.title} needs a value.`,
      offers: nearest.map((value) => offer(column, value)),
    };
  }

  function unknown(text) {
    const typed = text.split(/[,;] | and /)[0];
    const like = (part) => [
      ...data.filter((column) => holds(column, part)).map((column) => column.title),
      ...columns.flatMap((column) => {
        const values = column.values.filter((value) => holds(value, part) && !findColumns(value.spellings[0]).length);
        return values.map((value) => offer(column, value));
      }),
    ];
    const part = plain(typed).replace(/^["']/, "");
    const lengths = [part.length, ...[12, 8, 5, 3].filter((length) => length < part.length)];
    return {
      fault: `No row, column or value in this report is called “${typed}”.`,
      offers: lengths.map((length) => like(part.slice(0, length))).find((offers) => offers.length) ?? [],
    };
  }

  // Return the terms of a query, or the `fault` in it and some `offers` to put after `before`.
  return (query) => {
    const terms = [];
    for (let rest = query; rest; ) {
      const term = firstTerm(rest);
      if (term.fault) {
        const offers = [...new Set(term.offers)].slice(0, MOST_OFFERED);
        return { terms, fault: term.fault, offers, before: query.slice(0, -rest.length) };
      }
      terms.push(term);
      rest = rest.slice(term.end).replace(BETWEEN, "").trim();
    }
    return { terms, offers: [] };
  };
}
