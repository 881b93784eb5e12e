const HOVER_REACH = 30;

// A missing value breaks the line.
function linePath(points) {
  return points.map((point, index) => {
    if (!point) return "";
    return `${points[index - 1] ? "L" : "M"}${point.left} ${point.top}`;
  }).join("");
}

function drawSeries(series, placed, y, isCrowded) {
  const {arm} = series;
  if (series.published) {
    return placed.map((point) => point && publishedMarker(arm.style.colour, point.left, point.top));
  }
  if (series.scattered) return placed.map((point) => point && armMarker(arm, point.left, point.top, 0.7));
  const whiskers = placed.filter((point) => isNumber(point?.datum.low)).map(({left, datum}) =>
    `M${left - 3} ${y.at(datum.low)}h6m-3 0V${y.at(datum.high)}m-3 0h6`);
  const marked = placed.filter((point, index) =>
    point && (series.markers || (!placed[index - 1] && !placed[index + 1])));
  return [
    whiskers.length && svg("path", {
      d: whiskers.join(""), fill: "none", stroke: arm.style.colour, "stroke-opacity": 0.7,
    }),
    svg("path", {d: linePath(placed), ...armStroke(arm, isCrowded ? 1.1 : 1.7)}),
    marked.map((point) => armMarker(arm, point.left, point.top, isCrowded ? 0.75 : 1)),
  ];
}

function drawMarks(marks, x, box) {
  let taken = -Infinity;
  return marks.map(({value, label}) => {
    const at = x.at(value);
    const half = textWidth(label) / 2;
    const centre = Math.max(half, Math.min(at, box.right - half));
    const fits = centre - half > taken + 6;
    if (fits) taken = centre + half;
    return [
      svgRule(at, box.top - 3, at, box.bottom, 0.55, {"stroke-dasharray": "3 3"}),
      fits && svgText(centre, box.top - 7, label, "middle"),
    ];
  });
}

function nearestPoint(points, left, top) {
  let nearest = null;
  let least = HOVER_REACH ** 2;
  for (const point of points) {
    const distance = (point.left - left) ** 2 + (point.top - top) ** 2;
    if (distance < least) [nearest, least] = [point, distance];
  }
  return nearest;
}

// A series is {arm, points: [{x, y, low?, high?}], describe(point), name?, markers?, published?,
// scattered?}.
// `yAxis.fit` lists the values to fit in view, when that is not all of them.
function lineChart({width, series, xAxis, yAxis, marks = []}) {
  const data = series.flatMap((one) => one.points);
  if (!data.some((point) => isNumber(point.x) && isNumber(point.y))) return null;
  const hasPublished = series.some((one) => one.published && one.points.length);
  const box = {top: marks.length ? 22 : 8, right: width - 12};
  box.bottom = Math.round(Math.max(230, Math.min(380, width * 0.58)));

  const yValues = yAxis.fit ?? data.flatMap((point) => [point.y, point.low, point.high]);
  const y = makeScale(yAxis, yValues, box.bottom, box.top, 6);
  box.left = 28 + widestText(y.ticks.map(formatTick));
  const xValues = data.map((point) => point.x).concat(marks.map((mark) => mark.value));
  const x = makeScale(xAxis, xValues, box.left, box.right, Math.max(3, Math.floor(width / 90)));
  if (xAxis.kind === "log2") x.format = String;

  const inView = [];
  const groups = series.map((one) => {
    const placed = one.points.map((datum) => (x.accepts(datum.x) && y.accepts(datum.y)
      ? {left: x.at(datum.x), top: y.at(datum.y), datum, series: one} : null));
    inView.push(...placed.filter((p) => p && p.top >= box.top && p.top <= box.bottom));
    return svg("g", {"data-arm": one.arm.index}, drawSeries(one, placed, y, series.length > 20));
  });
  // A nested svg clips without an id, which would have to be unique in the page.
  const area = {x: box.left, y: box.top, width: width - box.left, height: box.bottom - box.top};
  const clipped = svg("svg", {...area, viewBox: Object.values(area).join(" ")}, groups);
  const yTitle = yAxis.title + (yAxis.kind === "log" ? " (log scale)" : "");
  const root = svgRoot(width, box.bottom + (hasPublished ? 60 : 40),
    drawXAxis(x, xAxis.title, box), drawYAxis(y, yTitle, box), drawMarks(marks, x, box), clipped,
    hasPublished && drawPublishedKey(box.bottom + 50));

  return attachHover(root, (left, top) => {
    const point = nearestPoint(inView, left, top);
    if (!point) return null;
    const {arm, name, describe} = point.series;
    return {arm, name, lines: describe(point.datum), point: [point.left, point.top]};
  });
}

function drawPublishedKey(y) {
  return [
    publishedMarker("currentColor", 10, y),
    svgText(24, y + 4, "Published figure, not measured here"),
  ];
}
