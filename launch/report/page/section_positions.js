function positionSeries(arm, length) {
  const bins = (lookup(arm.by_position, length) ?? [])
    .filter((bin) => isNumber(bin.first) && isNumber(bin.last));
  return {
    arm, markers: true,
    points: bins.map((bin) => ({x: (bin.first + bin.last) / 2, y: bin.loss, bin})),
    describe: ({bin}) => [`Positions ${bin.first} to ${bin.last}: loss ${formatNumber(bin.loss)}`],
  };
}

function positionCard(report, selection) {
  const lengths = sortedNumbers(report.arms.flatMap((arm) => sizesOf(arm.by_position)));
  if (!lengths.length) return null;
  const length = selector(`Evaluation ${report.size_name}`, lengths, String, lengths.length - 1);
  const log = checkbox("Log loss", false);
  return chartCard(selection, {
    title: () => `Loss by position at ${report.size_name} ${length.value()}`,
    note: "Each point is the loss over a bin of positions, drawn at the middle of the bin.",
    controls: [length, log],
    draw: (arms, width) => lineChart({
      width, series: arms.map((arm) => positionSeries(arm, length.value())),
      marks: trainingMarks(arms, report.size_name).filter(({value}) => value <= length.value()),
      xAxis: {title: "Position", kind: "linear", whole: true, fromZero: true},
      yAxis: {title: "Loss", kind: log.value() ? "log" : "linear"},
    }),
  });
}

function passkeyCard(report, selection) {
  const hasPasskey = (arm) => sizesOf(arm.passkey).length > 0;
  const lengths = sortedNumbers(report.arms.flatMap((arm) => sizesOf(arm.passkey)));
  const trials = report.arms.flatMap((arm) => Object.values(arm.passkey ?? {}).flat());
  const depths = sortedNumbers(trials.map((trial) => trial?.depth));
  if (!depths.length) return null;
  const columnTitle = sentenceCase(report.size_name);
  const rowLabels = depths.map((depth) => formatNumber(depth, 2));
  const mapOf = (arm) => {
    const cells = depths.map((depth) => lengths.map((length) =>
      lookup(arm.passkey, length)?.find((trial) => trial.depth === depth)?.accuracy ?? null));
    return {
      arm, cells, range: [0, 1], rowLabels, columnLabels: lengths.map(String),
      describe: (row, column) => [
        `${columnTitle} ${lengths[column]}, depth ${formatNumber(depths[row])}`,
        `Accuracy: ${formatNumber(cells[row][column], 3)}`,
      ],
    };
  };
  return chartCard(selection, {
    title: `Passkey accuracy by ${report.size_name} and depth`,
    note: "Depth is the place of the key in the context. Blank cells were not measured.",
    draw: (arms, width) =>
      mapChart({width, maps: arms.filter(hasPasskey).map(mapOf), rowTitle: "Depth", columnTitle}),
  });
}

function scoreCard(report, selection) {
  const scored = report.arms.filter((arm) => arm.scores?.some((row) => row.some(isNumber)));
  if (!scored.length) return null;
  const ranges = new Map(scored.map((arm) => [arm, extent(arm.scores.flat())]));
  const shared = checkbox("One colour scale", false);
  const mapOf = (arm, range) => {
    const labels = arm.scores.map((_, index) => String(index));
    return {
      arm, cells: arm.scores, range, rowLabels: labels, columnLabels: labels,
      describe: (row, column) =>
        [`Row ${row}, column ${column}: ${formatNumber(arm.scores[row][column])}`],
    };
  };
  return chartCard(selection, {
    title: "Attention scores from position alone",
    note: "What each encoding does to attention when all tokens have the same content. " +
      "Queries go down and keys across.",
    controls: scored.length > 1 ? [shared] : [],
    draw: (arms, width) => {
      const shown = arms.filter((arm) => ranges.has(arm));
      const whole = extent(shown.flatMap((arm) => ranges.get(arm)));
      const maps = shown.map((arm) => mapOf(arm, shared.value() ? whole : ranges.get(arm)));
      return mapChart({width, maps, rowTitle: "Query", columnTitle: "Key"});
    },
  });
}
