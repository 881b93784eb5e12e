const EXPORT_WIDTH = 800;
const EXPORT_MARGIN = 20;
const EXPORT_LINE = 16;

function downloadName(title) {
  const stem = title.toLowerCase().replace(/[^a-z0-9]+/g, "-").slice(0, 60).replace(/^-|-$/g, "");
  return `phasor-${stem || "chart"}.svg`;
}

function drawParagraph(text, x, top, width) {
  const lines = text ? wrapText(text, width) : [];
  return {
    nodes: lines.map((line, index) => svgText(x, top + 12 + index * EXPORT_LINE, line)),
    bottom: top + lines.length * EXPORT_LINE,
  };
}

function drawExportLegend(arms, top) {
  const indent = SAMPLE_WIDTH + 6;
  const wanted = indent + widestText(arms.map(armName)) + 20;
  const columns = Math.max(2, Math.floor(EXPORT_WIDTH / wanted));
  const pitch = EXPORT_WIDTH / columns;
  const nodes = [];
  let bottom = top;
  let rowTop = top;
  arms.forEach((arm, index) => {
    if (index % columns === 0) rowTop = bottom + 2;
    const x = (index % columns) * pitch;
    const name = drawParagraph(armName(arm), x + indent, rowTop, pitch - indent - 12);
    nodes.push(armSample(arm, x, rowTop + 8), name.nodes);
    bottom = Math.max(bottom, name.bottom);
  });
  return {nodes, bottom};
}

// Drawn afresh, dark on white at a fixed width, so the file does not depend on the window.
function standaloneChart(title, note, arms, draw) {
  const chart = draw(arms, EXPORT_WIDTH);
  const groups = [...chart.querySelectorAll("[data-arm]")];
  const drawn = new Set(groups.filter((group) => group.querySelector("[d^=M], rect"))
    .map((group) => Number(group.dataset.arm)));
  const heading = drawParagraph(title, 0, 0, EXPORT_WIDTH * 0.7);
  for (const line of heading.nodes) fillElement(line, {"font-size": 15, "font-weight": "bold"}, []);
  const chartTop = heading.bottom + 12;
  const chartBottom = chartTop + Number(chart.getAttribute("height"));
  const legend = drawExportLegend(arms.filter((arm) => drawn.has(arm.index)), chartBottom + 8);
  const caption = drawParagraph(note, 0, legend.bottom + 10, EXPORT_WIDTH);

  const width = EXPORT_WIDTH + 2 * EXPORT_MARGIN;
  const height = caption.bottom + 2 * EXPORT_MARGIN;
  const root = svgRoot(width, height,
    svg("title", {}, title), svg("rect", {width, height, fill: "#fff"}),
    svg("g", {transform: `translate(${EXPORT_MARGIN} ${EXPORT_MARGIN})`},
      heading.nodes, svg("g", {transform: `translate(0 ${chartTop})`}, chart),
      legend.nodes, caption.nodes));
  root.setAttribute("color", "#1f242b");
  return root;
}

function exportChart(title, note, arms, draw) {
  // A name may hold control characters, which XML has no way to write.
  const text = new XMLSerializer().serializeToString(standaloneChart(title, note, arms, draw))
    .replace(/[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]/g, "\ufffd");
  const url = URL.createObjectURL(new Blob([text], {type: "image/svg+xml"}));
  html("a", {href: url, download: downloadName(title)}).click();
  setTimeout(() => URL.revokeObjectURL(url), 60000);
}
