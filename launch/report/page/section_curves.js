const SMOOTHING_REACH = 4;

// The window is centred and narrows towards both ends, so a falling curve does not lag.
function smoothed(points) {
  return points.map((point, index) => {
    if (!isNumber(point.y)) return point;
    const reach = Math.min(SMOOTHING_REACH, index, points.length - 1 - index);
    const near = points.slice(index - reach, index + reach + 1).filter(({y}) => isNumber(y));
    return {x: point.x, y: near.reduce((sum, {y}) => sum + y, 0) / near.length, raw: point.y};
  });
}

// Leaves out the first losses and the runs that diverged: either would flatten the other curves.
function tailValues(series) {
  const lastStep = extent(series.map(({points}) => points.at(-1).x))[1];
  const tail = series.filter(({run}) => run.status !== "diverged").flatMap(({run, points}) => {
    const end = run.status === "done" ? points.at(-1).x : lastStep;
    return points.filter(({x, y}) => x >= end * 0.15 && isNumber(y));
  });
  return tail.length > 2 ? tail.map(({y}) => y) : undefined;
}

function curveCard(report, selection, field, title) {
  const runs = report.runs.filter((run) => run.arm && run[field]?.some(([, y]) => isNumber(y)));
  if (!runs.length) return null;
  const longest = extent(runs.map((run) => run[field].length))[1];
  const canSmooth = field === "curve" && longest > 40;
  const anyDiverged = runs.some((run) => run.status === "diverged");
  const tail = checkbox("Fit the tail", longest > 10 || anyDiverged);
  const logLoss = checkbox("Log loss", false);
  const logSteps = checkbox("Log steps", false);
  const smooth = checkbox("Smooth", canSmooth && runs.length > 6);

  const seriesOf = (run) => {
    const points = run[field].map(([x, y]) => ({x, y}));
    return {
      run, arm: run.arm, name: run.name, markers: points.length * runs.length <= 150 && !canSmooth,
      points: smooth.value() ? smoothed(points) : points,
      describe: ({x, y, raw}) => [
        `${title} at step ${x}: ${formatNumber(raw ?? y)}`,
        isNumber(raw) && `Smoothed: ${formatNumber(y)}`,
        run.status !== "done" && `Status: ${run.status}`,
      ],
    };
  };
  return chartCard(selection, {
    title,
    note: () => [
      "One line for each run.",
      smooth.value() && `Moving average of ${2 * SMOOTHING_REACH + 1} points.`,
      tail.value() && "The first 15% of steps and diverged runs may leave the chart.",
    ].filter(Boolean).join(" "),
    controls: [tail, logLoss, logSteps, ...(canSmooth ? [smooth] : [])],
    draw: (arms, width) => {
      const series = runs.filter((run) => arms.includes(run.arm)).map(seriesOf);
      return lineChart({
        width, series,
        xAxis: logSteps.value() ? {title: "Step (log scale)", kind: "log", whole: true}
          : {title: "Step", kind: "linear", whole: true, fromZero: true},
        yAxis: {
          title: "Loss", kind: logLoss.value() ? "log" : "linear",
          fit: tail.value() ? tailValues(series) : undefined,
        },
      });
    },
  });
}

function curveCards(report, selection) {
  return [
    curveCard(report, selection, "curve", "Training loss"),
    curveCard(report, selection, "held_out", "Evaluation loss"),
  ];
}
