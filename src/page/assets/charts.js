// An audit's bars, each split by verdict.

const MOST_BARS = 14;

const noCounts = () => ({ pass: 0, fragile: 0, broken: 0, inconclusive: 0, all: 0 });
const failuresIn = (counts) => counts.fragile + counts.broken;

// `namesOf` gives a row's group, a list of them, or nothing. The largest group comes first.
function tallyBy(rows, namesOf) {
  const groups = new Map();
  const add = (name, verdict) => {
    if (!groups.has(name)) groups.set(name, noCounts());
    const counts = groups.get(name);
    counts[verdict] += 1;
    counts.all += 1;
  };
  for (const row of rows) {
    const names = namesOf(row);
    if (Array.isArray(names)) for (const name of names) add(name, row.verdict);
    else if (names !== undefined) add(names, row.verdict);
  }
  return [...groups].sort((a, b) => b[1].all - a[1].all || (a[0] < b[0] ? -1 : 1));
}

function bar(counts, whole) {
  const part = (verdict) => {
    const title = `${count(counts[verdict])} ${verdict}`;
    const node = el(`span.${verdict}`, { title }, counts[verdict] / whole >= 0.12 && count(counts[verdict]));
    node.style.width = `${(100 * counts[verdict]) / whole}%`;
    return node;
  };
  return el("div.bar", ["broken", "fragile", "inconclusive", "pass"].filter((verdict) => counts[verdict]).map(part));
}

// With `whole`, a bar is a share of that; otherwise each fills its line.
function bars(groups, { pick, label = (name) => name, whole, figure }) {
  const failureRate = (counts) => `${percent(failuresIn(counts), counts.all)} of ${count(counts.all)}`;
  const line = ([name, counts]) => [
    el("button.link", { title: visible(label(name)), disabled: !pick, onclick: () => pick(name) }, label(name)),
    bar(counts, whole ?? counts.all),
    el("span.number", (figure ?? failureRate)(counts)),
  ];
  return [
    el("div.bars", groups.slice(0, MOST_BARS).map(line)),
    groups.length > MOST_BARS && el("p.faint", `and ${count(groups.length - MOST_BARS)} more`),
    groups.length === 0 && el("p.faint", "None."),
  ];
}

function verdictTiles(rows) {
  const counts = tallyBy(rows, () => "all")[0]?.[1] ?? noCounts();
  const notes = {
    pass: "no gate failed",
    fragile: "silently wrong outside the problem's terms",
    broken: "wrong on the problem's own terms",
    inconclusive: "kvet could not judge",
  };
  return tiles(VERDICTS.map((verdict) => [verdict, percent(counts[verdict], counts.all), `${count(counts[verdict])} ${verdict}`, notes[verdict]]));
}

// `pick(field, value)` sets a filter.
function chartsOf(rows, pick) {
  const by = (field, options) => bars(tallyBy(rows, (row) => row[field]), { pick: (name) => pick(field, name), ...options });
  const has = (field) => rows.some((row) => field in row);
  const usual = { pass: "Usual: passes", fail: "Usual: fails", "not-run": "Usual: not run" };
  const failures = rows.filter((row) => "tolerance_free" in row).length;
  const shareOf = (whole) => (counts) => `${percent(counts.all, whole)} of ${count(whole)}`;
  const byGate = tallyBy(rows, (row) => row.failed_gates);
  return [
    panel(
      "The usual check against kvet's verdict",
      by("usual_check", { label: (name) => usual[name] }),
      has("claim") && by("claim", { label: (name) => `Source: ${name}` }),
    ),
    panel(
      "Failure rate by gate",
      bars(byGate, { pick: (name) => pick("failed_gates", name), whole: byGate[0]?.[1].all, figure: shareOf(rows.length) }),
    ),
    panel(
      "Failures that no tolerance could excuse",
      by("tolerance_free", {
        label: (isFree) => (isFree ? "Tolerance-free" : "By tolerance"),
        whole: failures,
        figure: shareOf(failures),
      }),
    ),
    panel("Failure rate by operator class", by("operator_class")),
    has("model") && panel("Failure rate by generating model", by("model")),
    panel("Failure rate by language", by("language")),
  ];
}
