// Sections are {title, cards}; those without a card are left out.
function makeSections(report, selection) {
  const tables = report.tables.filter((table) => table.rows.length);
  const charts = [...new Set(report.cards.map((card) => card.section))].map((title) => [title,
    report.cards.filter((card) => card.section === title)
      .map((card) => chartCard(report, selection, card))]);
  return [
    ["Summary", tables.map((table) => resultCard(report, table))],
    ...charts,
    ["Predictions", [drawingsCard(report, selection)]],
    ["Tasks", taskCards(report, selection)],
    ["Runs", [runsCard(report)]],
  ].map(([title, cards]) => ({title, cards: cards.filter(Boolean)}))
    .filter(({cards}) => cards.length);
}

function sectionId(title) {
  return title.toLowerCase().replaceAll(" ", "-");
}

function makeHeader(report, sections) {
  const facts = [
    report.runs.length && `${counted(report.runs.length, "run")} in ${counted(report.arms.length, "arm")}`,
    report.baseline && `baseline ${report.baseline}`,
    report.written_by && `written by ${report.written_by}`,
  ];
  return [
    html("h1", {}, report.title),
    html("p", {class: "muted"}, facts.filter(Boolean).join(" · ")),
    sections.length > 1 &&
      html("nav", {}, sections.map(({title}) => html("a", {href: `#${sectionId(title)}`}, title))),
    report.notes.length &&
      html("ul", {class: "notes"}, report.notes.map((note) => html("li", {}, note))),
  ];
}

document.addEventListener("DOMContentLoaded", () => {
  const report = JSON.parse(document.getElementById("data").textContent);
  report.arms.forEach((arm, index) => { arm.index = index; });
  for (const run of report.runs) run.arm = report.arms[run.arm];
  const selection = new ArmSelection(report.arms.filter((arm) => arm.swatch));
  const sections = makeSections(report, selection);
  document.title = `${report.title} · Phasor report`;
  document.getElementById("header").append(...makeHeader(report, sections).filter(Boolean));

  const main = document.getElementById("main");
  main.replaceChildren(...sections.map(({title, cards}) => html("section", {id: sectionId(title)},
    html("h2", {}, title), html("div", {class: "cards"}, cards))));
  if (main.querySelector(".plot")) main.before(makeLegend(selection));
  addEventListener("scroll", hideTooltip, {passive: true});
});
