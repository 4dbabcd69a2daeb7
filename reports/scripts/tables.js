// Sorts and filters each table of `rows.html.j2`. A cell's `data-key` is what it sorts by, if that is not its text.
"use strict";

for (const list of document.querySelectorAll(".list")) {
  const [FEW, FIRST] = [5, 50];
  const body = list.querySelector("tbody");
  const given = [...body.rows];
  const [find, only, more] = [".find", ".only", ".more"].map((name) => list.querySelector(name));
  const byText = new Intl.Collator("en", { numeric: true }).compare;
  let rows = given;
  let all = false;
  list.querySelector(".controls").hidden = !only && rows.length <= FEW;

  const filter = () => {
    const words = find.value.toLowerCase().split(/\s+/);
    let found = 0;
    for (const row of rows) {
      const text = (row.dataset.find ?? row.textContent).toLowerCase();
      const tagged = !only?.value || row.dataset.tags.split(" ").includes(only.value);
      const matches = tagged && words.every((word) => text.includes(word));
      found += matches;
      row.hidden = !matches || (!all && found > FIRST);
    }
    const [count, total] = [found, rows.length].map((number) => number.toLocaleString("en"));
    more.hidden = all || found <= FIRST;
    more.textContent = `Show all ${count}`;
    const said = `${found ? count : "None"} of ${total}`;
    list.querySelector("output").textContent = said + (more.hidden ? "" : `; the first ${FIRST} are shown`);
  };

  /** The first choice of a column sorts it, the second reverses it, and the third restores the page's own order. */
  const sort = (head) => {
    const numeric = head.dataset.sort === "number";
    const orders = numeric ? ["descending", "ascending"] : ["ascending", "descending"];
    const order = orders[orders.indexOf(head.ariaSort) + 1];
    for (const other of head.parentElement.cells) other.ariaSort = other === head ? (order ?? null) : null;
    const keyOf = (cell) => cell.dataset.key ?? cell.textContent.trim();
    const keys = new Map(given.map((row) => [row, keyOf(row.cells[head.cellIndex])]));
    const compare = (a, b) => !a - !b || (order === "ascending" ? 1 : -1) * (numeric ? a - b : byText(a, b));
    rows = order ? given.toSorted((a, b) => compare(keys.get(a), keys.get(b))) : given;
    body.replaceChildren(...rows);
    filter();
  };

  for (const head of list.querySelectorAll("th[data-sort]")) {
    const button = document.createElement("button");
    button.append(...head.childNodes);
    button.addEventListener("click", () => sort(head));
    head.append(button);
  }
  more.addEventListener("click", () => {
    const next = rows.filter((row) => !row.hidden).at(-1);
    all = true;
    filter();
    next.querySelector("a")?.focus({ preventScroll: true });
  });
  list.querySelector(".controls").addEventListener("input", filter);
  addEventListener("pageshow", filter); // Going back restores what was typed.
  filter();
}
