// The page of an audit. The filters choose the rows for its tiles, charts and table alike.

const ROWS_ON_A_PAGE = 50;
const FILTERS = {
  verdict: "Verdict",
  before: "Changed from",
  usual_check: "Usual check",
  claim: "Their source",
  failed_gates: "Gate",
  tolerance_free: "Tolerance-free",
  operator_class: "Operator class",
  model: "Model",
  language: "Language",
};
const COLUMNS = {
  name: "Solution",
  problem: "Problem",
  model: "Model",
  before: "Before",
  verdict: "Verdict",
  usual_check: "Usual check",
  gate: "Gate",
  message: "Cause",
  line: "Line",
  speedup: "Speedup",
};
const SEARCHED = ["name", "problem", "model", "kind", "message"];

class Filters {
  constructor(rows, onchange) {
    this.rows = rows;
    this.onchange = onchange;
    this.texts = rows.map((row) => SEARCHED.map((field) => row[field] ?? "").join("\n").toLowerCase());
    this.search = el("input", { type: "search", id: "search", placeholder: "Search names and causes", ariaLabel: "Search", oninput: onchange });
    this.menus = new Map();
    for (const [field, label] of Object.entries(FILTERS)) {
      const values = tallyBy(rows, (row) => row[field]).map(([value]) => value);
      const option = (value) => el("option", typeof value === "boolean" ? (value ? "yes" : "no") : value);
      const menu = el("select", { id: field, ariaLabel: label, onchange }, el("option", label), values.map(option));
      if (values.length > 0) this.menus.set(field, { menu, values });
    }
    const menus = [...this.menus.values()].map(({ menu }) => menu);
    this.node = el("div.filters", this.search, menus, el("button", { id: "reset", onclick: () => this.reset() }, "Reset"));
  }

  pick(field, value) {
    const { menu, values } = this.menus.get(field);
    const index = values.indexOf(value) + 1;
    menu.selectedIndex = menu.selectedIndex === index ? 0 : index;
    this.onchange();
  }

  reset() {
    this.search.value = "";
    for (const { menu } of this.menus.values()) menu.selectedIndex = 0;
    this.onchange();
  }

  chosenRows() {
    const words = this.search.value.toLowerCase().split(/\s+/).filter(Boolean);
    let rows = this.rows.filter((_, i) => words.every((word) => this.texts[i].includes(word)));
    for (const [field, { menu, values }] of this.menus) {
      menu.classList.toggle("chosen", menu.selectedIndex > 0);
      const value = values[menu.selectedIndex - 1];
      if (value !== undefined) rows = rows.filter((row) => (Array.isArray(row[field]) ? row[field].includes(value) : row[field] === value));
    }
    return rows;
  }
}

class RowTable {
  constructor(allRows) {
    this.columns = Object.keys(COLUMNS).filter((field) => allRows.some((row) => field in row));
    this.order = { field: null, sign: 1 };
    this.node = el("section.panel", { id: "rows" });
  }

  show(rows) {
    const { field, sign } = this.order;
    const { compare } = new Intl.Collator("en", { numeric: true });
    const inOrder = ({ [field]: a }, { [field]: b }) =>
      a === undefined || b === undefined ? (a === undefined) - (b === undefined) : sign * (typeof a === "number" ? a - b : compare(a, b));
    this.rows = field ? [...rows].sort(inOrder) : rows;
    this.turnTo(0);
  }

  sortBy(field) {
    this.order = { field, sign: this.order.field === field ? -this.order.sign : 1 };
    this.show(this.rows);
  }

  cell(row, field) {
    const value = row[field];
    if (field === "name") return el("a", { href: `#${row.id}` }, value);
    if (field === "speedup") return value?.toFixed(2);
    return value && ["verdict", "before"].includes(field) ? badge(value) : value;
  }

  turnTo(first) {
    const shown = this.rows.slice(first, first + ROWS_ON_A_PAGE);
    const arrow = (field) => this.order.field === field && (this.order.sign > 0 ? " ↑" : " ↓");
    const heading = (field) => el("th", el("button.link", { onclick: () => this.sortBy(field) }, COLUMNS[field], arrow(field)));
    const line = (row) =>
      el("tr", { onclick: () => (location.hash = row.id) }, this.columns.map((field) => el(`td.of-${field}`, [this.cell(row, field)])));
    const turner = (label, to) =>
      el("button", { disabled: to < 0 || to >= this.rows.length, onclick: () => this.turnTo(to) }, label);
    const range = shown.length ? `${count(first + 1)} to ${count(first + shown.length)} of ${count(this.rows.length)}` : "No solution matches";
    fill(
      this.node,
      el("nav", el("h2", "Solutions"), el("span.faint", { id: "range" }, range), turner("Previous", first - ROWS_ON_A_PAGE), turner("Next", first + ROWS_ON_A_PAGE)),
      el("div.scroll", el("table", el("thead", el("tr", this.columns.map(heading))), el("tbody", shown.map(line)))),
    );
  }
}

// The address's fragment names the row that is open, so that a link can lead to it.
function kernelDialog(rows, rowsInAPack) {
  const dialog = el("dialog");
  dialog.onclick = (event) => event.target === dialog && dialog.close();
  dialog.onclose = () => dialog.open || history.replaceState(null, "", "#");
  const follow = async () => {
    const row = rows.find(({ id }) => `#${id}` === location.hash);
    if (!row) return dialog.close();
    const pack = await unpack(`pack-${Math.floor(row.id / rowsInAPack)}`);
    if (`#${row.id}` !== location.hash) return;
    const kernel = pack.kernels[row.id];
    const host = el("div");
    const facts = [row.problem, row.model, row.claim && `${row.claim} by its source`, !kernel.result && row.message];
    const close = el("button", { onclick: () => dialog.close() }, "Close");
    fill(dialog, el("div", el("nav", el("h2", badge(row.verdict), " ", row.name), el("span.faint", facts.filter(Boolean).join(" · ")), close), host));
    if (!dialog.open) dialog.showModal();
    showKernel(host, kernel, pack.problems[kernel.problem]);
  };
  addEventListener("hashchange", follow);
  queueMicrotask(follow);
  return dialog;
}

function comparisonPanel({ before, after, moves, changes, only_before, only_after }) {
  const figures = (counts) => VERDICTS.map((verdict) => counts[verdict]);
  const movesFrom = VERDICTS.filter((verdict) => moves[verdict]).map((verdict) => [["was ", badge(verdict)], ...figures(moves[verdict])]);
  return panel(
    "Against the earlier audit",
    el("p", `${counted(changes.length, "verdict")} changed. ${counted(only_before, "row")} only before, and ${count(only_after)} only now.`),
    table(["", ...VERDICTS], [["Before", ...figures(before.verdicts)], ["Now", ...figures(after.verdicts)], ...movesFrom]),
  );
}

function main(root) {
  const { description, headlines, comparison, rows_in_a_pack } = data("summary");
  const rows = data("rows");
  const badRows = data("bad-rows");
  const earlier = new Map(comparison?.changes.map(({ id, before }) => [id, before.verdict]));
  for (const row of rows) if (earlier.has(row.id)) row.before = earlier.get(row.id);

  const figures = el("div");
  const rowTable = new RowTable(rows);
  const filters = new Filters(rows, () => {
    const chosen = filters.chosenRows();
    fill(figures, verdictTiles(chosen), el("div.panels", chartsOf(chosen, (field, value) => filters.pick(field, value))));
    rowTable.show(chosen);
  });
  const { settings, sources, version } = description;
  const baseName = (path) => path.split("/").filter(Boolean).pop() ?? path;
  fill(
    root,
    pageHeader("audit", sources.map(baseName).join(", "), [
      counted(rows.length, "solution"),
      settings.gpu ?? (settings.device === "cuda" ? "real GPUs" : "the virtual GPU"),
      settings.gates.length > 0 && `only the gates ${settings.gates.join(", ")}`,
      `kvet ${version}`,
    ]),
    el("ul.headlines", headlines.map((line) => el("li", line))),
    comparison && comparisonPanel(comparison),
    filters.node,
    figures,
    rowTable.node,
    badRows.length > 0 && el("section.panel", { id: "bad-rows" }, fold(`${counted(badRows.length, "row")} could not be judged`, table(["Source", "Row", "Name", "Cause"], badRows))),
    kernelDialog(rows, rows_in_a_pack),
  );
  filters.onchange();
}
