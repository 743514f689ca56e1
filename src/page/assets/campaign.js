const FAILURE_RATES = [
  ["sdc", "fragile", "silently corrupted"],
  ["harmful", "broken", "harmful"],
  ["due", "inconclusive", "crashed or hung"],
];

const interval = ({ low, high }) => `${percent(low)} to ${percent(high)}`;
const estimate = (value) => (value?.rate == null ? "–" : `${percent(value.rate)} (${interval(value)})`);

function groupTable([dimension, groups]) {
  const row = (group) => [
    group.name,
    group.share === null ? "–" : percent(group.share),
    group.runs,
    ...FAILURE_RATES.map(([kind]) => estimate(group.rates[kind])),
  ];
  return fold(`By ${dimension}`, table([dimension, "Of the population", "Runs", "SDC", "Harmful", "DUE"], groups.map(row)));
}

function protectionTable(protections) {
  const row = ([name, one]) => [
    name,
    ...[one.coverage, one.detection, one.false_alarms].map(estimate),
    percent(one.extra_instructions),
  ];
  const headings = ["Protection", "Harm prevented", "Harm detected", "False alarms", "More instructions"];
  return table(headings, Object.entries(protections).map(row));
}

function exampleCard(run) {
  const fault = (one) =>
    el("p.faint", [one.opcode, one.kernel, one.line && `${one.file}:${one.line}`, one.fired && `${one.before} became ${one.after}`].filter(Boolean).join(" · "));
  return el("article.finding.broken", el("h3", `Run ${run.run} `, el("small", run.outcome)), el("p", run.detail), run.faults.map(fault), el("pre", run.command));
}

function campaignPanel(campaign, confidence) {
  const rates = FAILURE_RATES.filter(([kind]) => campaign.rates[kind]).map(([kind, colour, label]) => {
    const rate = campaign.rates[kind];
    return [colour, percent(rate.rate), label, `${interval(rate)}, at ${100 * confidence}% confidence`];
  });
  const progress = campaign.finished ? "" : ` of ${count(campaign.plan.runs)}`;
  return panel(
    campaign.label,
    el("p.faint", campaign.subject),
    tiles([["pass", count(campaign.runs), `runs${progress}`, `${count(campaign.outcomes.masked)} masked`], ...rates]),
    Object.keys(campaign.protections).length > 0 && protectionTable(campaign.protections),
    fold("Outcomes", table(["Outcome", "Runs", "Rate"], Object.entries(campaign.split).map(([name, runs]) => [name, runs, estimate(campaign.rates[name])]))),
    Object.entries(campaign.groups).map(groupTable),
    campaign.examples.length > 0 && fold("The worst runs, and how to replay them", campaign.examples.map(exampleCard)),
  );
}

function main(root) {
  const { campaigns, runs, confidence } = data("report");
  const title = [...new Set(campaigns.map((campaign) => campaign.name))].join(", ");
  fill(
    root,
    pageHeader("fault campaign", title, [counted(runs, "run"), counted(campaigns.length, "campaign")]),
    campaigns.map((campaign) => campaignPanel(campaign, confidence)),
    el("div.panels", data("plots").map(({ name, svg }) => el("section.panel", picture(svg, name)))),
  );
}
