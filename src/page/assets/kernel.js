// One solution: its findings, its source at the faulty line, its gates and its roofline.

const SEVERITIES = ["failure", "gap", "consequence", "note"];

// A solution.json holds its sources.
function sourcesIn(files) {
  const sources = new Map();
  for (const [name, text] of Object.entries(files)) {
    let held = null;
    try {
      if (name.endsWith(".json")) held = JSON.parse(text).sources.filter((source) => source.content);
    } catch {
      held = null;
    }
    for (const { path, content } of held ?? [{ path: name, content: text }]) {
      sources.set(path, content.replace(/^\ufeff/, "").split(/\r\n|\n|\r/));
    }
  }
  return sources;
}

// The file may have changed since its verdict.
function fileOf(place, sources) {
  const squeezed = (text) => text.replace(/\s/g, "");
  const fits = ([name, lines]) =>
    (place.file === name || place.file.endsWith(`/${name}`) || place.file.endsWith(`:${name}`)) &&
    squeezed(lines[place.line - 1] ?? "").includes(squeezed(place.source ?? ""));
  return place.line ? [...sources].find(fits)?.[0] : undefined;
}

function listing(lines, marks = new Map()) {
  const line = (text, i) =>
    el("div", { className: marks.get(i + 1) ?? "" }, el("span.line-number", i + 1), el("code", text));
  return el("div.listing", { tabIndex: 0 }, lines.map(line));
}

class SourceView {
  constructor(sources) {
    this.sources = sources;
    this.node = el("section.source");
  }

  show(finding) {
    const own = finding && fileOf(finding, this.sources);
    const name = own ?? [...this.sources.keys()].find((key) => /(^|\/)solution\.py$/.test(key)) ?? [...this.sources.keys()][0];
    const marks = new Map();
    if (own && finding.other && fileOf(finding.other, this.sources) === own) marks.set(finding.other.line, "other-line");
    if (own) marks.set(finding.line, "faulty-line");
    this.open(name, marks);
  }

  open(name, marks) {
    if (name === undefined) return fill(this.node, el("p.faint", "The source is not in this report."));
    const tab = (other) => el("button.tab", { disabled: other === name, onclick: () => this.open(other) }, other);
    const lines = listing(this.sources.get(name), marks);
    fill(this.node, el("nav", [...this.sources.keys()].map(tab)), lines);
    const faulty = lines.querySelector(".faulty-line");
    if (faulty) lines.scrollTop = faulty.offsetTop - lines.clientHeight / 2;
  }
}

function errorMap({ shape, rows }) {
  const canvas = el("canvas", { width: rows[0].length, height: rows.length });
  const context = canvas.getContext("2d");
  rows.forEach((digits, y) =>
    [...digits].forEach((digit, x) => {
      context.fillStyle = digit === "0" ? "#e3e8ee" : `hsl(8 80% ${80 - 4.5 * digit}%)`;
      context.fillRect(x, y, 1, 1);
    }),
  );
  canvas.style.width = `${Math.min(320, 24 * canvas.width)}px`;
  canvas.style.height = `${Math.min(160, 24 * canvas.height)}px`;
  return el(
    "figure.error-map",
    canvas,
    el("figcaption", `Wrong elements of [${shape.join(", ")}], in red. The last axis runs across, and the others down.`),
  );
}

function findingCard(finding, view) {
  const place = (at) =>
    at?.line && [
      el("button.link", { disabled: !fileOf(at, view.sources), onclick: () => view.show(at) }, `${at.file}:${at.line}`),
      at.source && el("pre", at.source),
    ];
  const isFailure = finding.severity === "failure";
  const tags = [
    finding.kind,
    isFailure && (finding.own_terms ? "on the problem's own terms" : "outside the problem's terms"),
    isFailure && finding.tolerance_free && "tolerance-free",
    finding.caused_by && `caused by ${finding.caused_by}`,
  ];
  const sizes = Object.entries(finding.sizes ?? {}).map(([name, value]) => `${name}=${value}`);
  return el(
    "article",
    { className: `finding ${isFailure ? (finding.own_terms ? "broken" : "fragile") : "inconclusive"}` },
    el("h3", finding.gate, " ", el("small", tags.filter(Boolean).join(" · "))),
    el("p", finding.message),
    finding.where && !finding.detail?.includes(finding.where) && el("p", finding.where),
    place(finding),
    place(finding.other),
    finding.detail && el("pre", finding.detail),
    finding.error_map && errorMap(finding.error_map),
    finding.advice && el("p.advice", finding.advice),
    finding.case && el("p.faint", [`Case: ${finding.case}`, ...sizes].join(", ")),
  );
}

function usualCheckText({ outcome, draws, tolerance, reason }) {
  if (outcome === "not-run") return `The usual check did not run${reason ? `: ${reason}` : ""}.`;
  return `The usual check ${outcome === "pass" ? "passes" : "fails"} it (${counted(draws, "draw")} at tolerance ${tolerance}).`;
}

// `host` is on the page already, so that the source can scroll to its line.
function showKernel(host, { result, files, roofline }, problemText) {
  const view = new SourceView(sourcesIn(files));
  const rank = (finding) => 2 * SEVERITIES.indexOf(finding.severity) + !finding.own_terms;
  const findings = (result?.gates ?? [])
    .flatMap((gate) => gate.findings.map((finding) => ({ ...finding, gate: gate.name })))
    .sort((a, b) => rank(a) - rank(b));
  const isCause = (finding) => ["failure", "gap"].includes(finding.severity);
  const causes = findings.filter(isCause);
  const others = findings.filter((finding) => !isCause(finding));
  const card = (finding) => findingCard(finding, view);
  const sizes = Object.entries(result?.sizes ?? {}).map(([name, value]) => `${name}=${value}`);
  const story = el(
    "div.story",
    result?.usual_check && el("p", usualCheckText(result.usual_check)),
    causes.map(card),
    result?.verdict === "pass" && causes.length === 0 && el("p", "No gate failed."),
    others.length > 0 && fold(`Consequences and notes (${others.length})`, others.map(card)),
    (result?.notes ?? []).map((note) => el("p.faint", note)),
    sizes.length > 0 && el("p.faint", `Sizes: ${sizes.join(", ")}`),
    roofline && picture(roofline, "The solution's kernels on the GPU's roofline"),
    result && fold("All gates", table(["Gate", "Status", "Summary"], result.gates.map((gate) => [gate.name, badge(gate.status), gate.summary]))),
    result?.solution_output && fold("What it printed", el("pre", result.solution_output)),
    problemText && fold("The problem", listing(problemText.split("\n"))),
  );
  fill(host, el("div.kernel", story, view.node));
  view.show(causes.find((finding) => fileOf(finding, view.sources)));
}
