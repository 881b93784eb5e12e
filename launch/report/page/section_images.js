const LAYER_MEASURES = {
  distance: {
    title: "Attention distance", axis: "Pixels",
    note: "How far from a patch its attention lands, on average.",
  },
  entropy: {
    title: "Attention entropy", axis: "Nats",
    note: "Higher means that attention is spread over more tokens.",
  },
  query_smoothness: {
    title: "Smoothness of queries across channels", axis: "Correlation",
    note: "The correlation of neighbouring channels: near 0 for noise, near 1 for a smooth curve.",
  },
  key_smoothness: {
    title: "Smoothness of keys across channels", axis: "Correlation",
    note: "The correlation of neighbouring channels: near 0 for noise, near 1 for a smooth curve.",
  },
};

function layerCard(report, selection, measure) {
  const {title, axis, note} = LAYER_MEASURES[measure];
  const sizes = sortedNumbers(report.arms.flatMap((arm) => sizesOf(arm.layers?.[measure])));
  if (!sizes.length) return null;
  const trained = sizes.indexOf(report.arms[0].training_size);
  const size = selector("Resolution", sizes, String, Math.max(0, trained));
  const seriesOf = (arm) => ({
    arm, markers: true,
    points: (lookup(arm.layers?.[measure], size.value()) ?? [])
      .map((layer, index) => ({x: index, y: layer[measure]})),
    describe: ({x, y}) => [`Layer ${x}: ${formatNumber(y)}`],
  });
  return chartCard(selection, {
    title: () => `${title} at resolution ${size.value()}`,
    note: `${note} Mean over heads, images and seeds.`,
    controls: [size],
    draw: (arms, width) => lineChart({
      width, series: arms.map(seriesOf),
      xAxis: {title: "Layer", kind: "linear", whole: true, fromZero: true},
      yAxis: {title: axis, kind: "linear"},
    }),
  });
}

function attentionCards(report, selection) {
  const rolls = report.arms.some((arm) => arm.encoding?.includes("rollpe"));
  return Object.keys(LAYER_MEASURES).filter((measure) => rolls || !measure.endsWith("smoothness"))
    .map((measure) => layerCard(report, selection, measure));
}

function frequencyCard(report, selection) {
  const layers = extent(report.arms.map((arm) => arm.frequencies?.length))[1];
  if (!(layers > 0)) return null;
  const layer = selector("Layer", Array.from({length: layers}, (_, index) => index), String);
  const seriesOf = (arm) => ({
    arm, scattered: true,
    points: (arm.frequencies?.[layer.value()] ?? []).map(([x, y]) => ({x, y})),
    describe: ({x, y}) => [`${formatNumber(x)} per column, ${formatNumber(y)} per row`],
  });
  return chartCard(selection, {
    title: () => `Frequencies in layer ${layer.value()}`,
    note: "Each point is a pair of channels in one head, after training, of the arm's first seed.",
    controls: [layer],
    draw: (arms, width) => lineChart({
      width, series: arms.map(seriesOf),
      xAxis: {title: "Radians per column", kind: "linear"},
      yAxis: {title: "Radians per row", kind: "linear"},
    }),
  });
}

function pointCard(report, selection) {
  const hasPoint = (arm) => arm.point?.length > 0;
  if (!report.arms.some(hasPoint)) return null;
  const mapOf = (arm) => {
    const labels = arm.point.map((_, index) => String(index - (arm.point.length - 1) / 2));
    return {
      arm, cells: arm.point, range: extent(arm.point.flat()), rowLabels: labels, columnLabels: labels,
      describe: (row, column) =>
        [`Row ${labels[row]}, column ${labels[column]}: ${formatNumber(arm.point[row][column])}`],
    };
  };
  return chartCard(selection, {
    title: "A point, rebuilt from the encoding's frequencies",
    note: "The inverse Fourier transform of a point, with only the frequencies of all layers kept. " +
      "Streaks are places that the encoding finds hard to tell from the centre.",
    draw: (arms, width) =>
      mapChart({width, maps: arms.filter(hasPoint).map(mapOf), rowTitle: "Row", columnTitle: "Column"}),
  });
}
