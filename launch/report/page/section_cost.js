function costCard(report, selection, {field, title, unit, divisor = 1}) {
  const isMeasured = (arm) => isNumber(arm[field]);
  if (!report.arms.some(isMeasured)) return null;
  const baseline = report.arms.find((arm) => arm.is_baseline && arm[field] > 0);
  const rowOf = (arm) => {
    const value = arm[field] / divisor;
    const lines = [
      `${unit}: ${value.toLocaleString("en", {maximumFractionDigits: value < 1000 ? 2 : 0})}`,
      baseline && arm !== baseline &&
        `${formatNumber(arm[field] / baseline[field], 3)} times the baseline`,
    ];
    return {arm, value, lines};
  };
  return chartCard(selection, {
    title,
    draw: (arms, width) =>
      rowChart({width, rows: arms.filter(isMeasured).map(rowOf), title: unit, bars: true}),
  });
}

function costCards(report, selection) {
  const peak = extent(report.arms.map((arm) => arm.peak_memory_bytes))[1];
  const [unit, divisor] = peak >= 2 ** 30 ? ["GiB", 2 ** 30] : ["MiB", 2 ** 20];
  return [
    {field: "tokens_per_second", title: "Throughput", unit: "Tokens per second"},
    {field: "peak_memory_bytes", title: "Peak memory", unit, divisor},
    {field: "encoding_parameters", title: "Added parameters", unit: "Parameters"},
  ].map((cost) => costCard(report, selection, cost));
}
