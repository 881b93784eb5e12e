function taskTable(table, arms) {
  const classOf = (column) => (column ? "figure" : null);
  const shown = arms.filter((arm) => table.arms[arm.index]);
  if (!shown.length) return html("p", {class: "muted"}, "Nothing to show for the selected arms.");
  const rows = table.tasks.map((task, index) => {
    const figures = shown.map((arm) => table.arms[arm.index][index]);
    const counts = sortedNumbers(figures.map((figure) => figure?.questions));
    const best = extent(figures.map((figure) => figure?.mean));
    const cellOf = (figure) => {
      if (!figure) return MISSING;
      const spread = isNumber(figure.deviation) ? ` ± ${figure.deviation.toFixed(1)}` : "";
      const text = figure.mean.toFixed(1) + spread;
      return figure.mean === best[1] && best[0] < best[1] ? html("b", {}, text) : text;
    };
    return tableRow([task, counts.join(" or ") || MISSING, ...figures.map(cellOf)], classOf);
  });
  const head = [sentenceCase(table.table), "Questions", ...shown.map((arm) => [armSwatch(arm), arm.label])];
  return sortableTable(head, rows, classOf);
}

function taskCards(report, selection) {
  const benchmarks = [...new Set(report.task_tables.map((table) => table.benchmark))];
  return benchmarks.map((benchmark) => {
    const tables = report.task_tables.filter((table) => table.benchmark === benchmark);
    const table = selector("By", tables, (choice) => choice.table.replaceAll("_", " "));
    const body = html("div");
    const redraw = () => body.replaceChildren(taskTable(table.value(), selection.shown));
    selection.listeners.push(redraw);
    redraw();
    return html("div", {class: report.arms.length > 2 ? "card table" : "card"},
      html("h3", {}, tables[0].title),
      html("div", {class: "controls", change: redraw}, table.element), body,
      html("p", {class: "muted"},
        "Percent right, as mean ± standard deviation over seeds. A row's highest is bold."));
  });
}

function needleCard(report, selection) {
  const hasNeedle = ({needle}) =>
    needle?.frames.length > 0 && needle.depths.length > 0 && Array.isArray(needle.accuracy);
  const tested = report.arms.filter(hasNeedle);
  if (!tested.length) return null;
  const frames = sortedNumbers(tested.flatMap((arm) => arm.needle.frames));
  const depths = sortedNumbers(tested.flatMap((arm) => arm.needle.depths));
  const tests = [...new Set(tested.map((arm) => arm.needle.test).filter(Boolean))];
  const mapOf = (arm) => {
    const {needle} = arm;
    const cells = depths.map((depth) => frames.map((count) =>
      needle.accuracy[needle.frames.indexOf(count)]?.[needle.depths.indexOf(depth)] ?? null));
    return {
      arm, cells, range: [0, 100],
      rowLabels: depths.map((depth) => formatNumber(depth, 2)), columnLabels: frames.map(String),
      describe: (row, column) => [
        `${counted(frames[column], "frame")}, depth ${formatNumber(depths[row])}`,
        `Percent right: ${formatNumber(cells[row][column], 3)}`,
        `Mean of the map: ${formatNumber(needle.mean, 3)}`,
      ],
    };
  };
  return chartCard(selection, {
    title: "Percent of needles found, by frames and depth",
    note: (tests.length ? `The test is ${tests.join(" or ")}. ` : "") +
      "Depth is the place of the needle among the frames. Mean over seeds. " +
      "Blank cells were not measured.",
    draw: (arms, width) => mapChart({
      width, maps: arms.filter(hasNeedle).map(mapOf), rowTitle: "Depth", columnTitle: "Frames",
    }),
  });
}

function cellAttentionCard(report, selection) {
  const hasCells = ({attention}) => Array.isArray(attention?.share) &&
    attention.share.every(Array.isArray) && attention.share[0]?.length > 0;
  const measured = report.arms.filter(hasCells);
  if (!measured.length) return null;
  const shared = checkbox("One colour scale", true);
  const indices = (list) => list.map((_, index) => String(index));
  const mapOf = (arm, others) => {
    const cells = arm.attention.share;
    return {
      arm, cells, range: extent(others.flatMap((other) => other.attention.share.flat())),
      rowLabels: indices(cells), columnLabels: indices(cells[0]),
      describe: (row, column) =>
        [`Row ${row}, column ${column}: a share of ${formatNumber(cells[row][column])}`],
    };
  };
  return chartCard(selection, {
    title: "Attention from text to each cell of a frame",
    note: "Each cell's share of the attention that text gives to the video. Mean over seeds.",
    controls: measured.length > 1 ? [shared] : [],
    draw: (arms, width) => {
      const shown = arms.filter(hasCells);
      const maps = shown.map((arm) => mapOf(arm, shared.value() ? shown : [arm]));
      return mapChart({width, maps, rowTitle: "Row", columnTitle: "Column"});
    },
  });
}

function frameAttentionCard(report, selection) {
  const hasFrames = ({attention}) => Array.isArray(attention?.frames) && attention.frames.length > 0;
  if (!report.arms.some(hasFrames)) return null;
  const seriesOf = (arm) => ({
    arm, markers: arm.attention.frames.length <= 40,
    points: arm.attention.frames.map((y, x) => ({x, y})),
    describe: ({x, y}) => [`Frame ${x}: a share of ${formatNumber(y)}`],
  });
  return chartCard(selection, {
    title: "Attention from text to each frame",
    note: "Each frame's share of the attention that text gives to the video. Mean over seeds.",
    draw: (arms, width) => lineChart({
      width, series: arms.filter(hasFrames).map(seriesOf),
      xAxis: {title: "Frame", kind: "linear", whole: true, fromZero: true},
      yAxis: {title: "Share", kind: "linear", fromZero: true},
    }),
  });
}
