const HEAT_LEVELS = 63;
const MAP_GAP = 18;
const MAP_TOP = 22;

// One path for each colour: a rectangle for each cell would make a large sweep's page slow.
function drawCells(cells, [low, high], size) {
  const levelOf = (value) => {
    if (!isNumber(value)) return null;
    const fraction = high > low ? (value - low) / (high - low) : 0.5;
    return Math.round(Math.max(0, Math.min(1, fraction)) * HEAT_LEVELS);
  };
  const paths = new Map();
  cells.forEach((values, row) => {
    const levels = values.map(levelOf);
    for (let start = 0, end = 0; start < levels.length; start = end) {
      const level = levels[start];
      while (levels[end] === level) end++;
      if (level === null) continue;
      paths.set(level, `${paths.get(level) ?? ""}M${start} ${row}H${end}v1H${start}z`);
    }
  });
  const transform = `scale(${size / cells[0].length} ${size / cells.length})`;
  return svg("g", {transform, "shape-rendering": "crispEdges"},
    [...paths].map(([level, d]) => svg("path", {d, fill: heatColour(level / HEAT_LEVELS)})));
}

function drawColourBar([low, high], y, size) {
  if (!(high > low)) return svgText(0, y + 12, `Constant at ${formatNumber(low)}`);
  const steps = 24;
  const step = size / steps;
  return [
    svg("g", {"shape-rendering": "crispEdges"}, Array.from({length: steps}, (_, index) =>
      svg("rect", {
        x: index * step, y, width: step, height: 5, fill: heatColour(index / (steps - 1)),
      }))),
    svgText(0, y + 18, formatNumber(low, 3)),
    svgText(size, y + 18, formatNumber(high, 3), "end"),
  ];
}

function drawMapLabels({rowLabels, columnLabels}, size) {
  const thinned = (labels, room, draw) => {
    const pitch = size / labels.length;
    const stride = Math.ceil(room / pitch);
    return labels.map((label, index) => index % stride === 0 && draw(label, (index + 0.5) * pitch));
  };
  return [
    thinned(rowLabels, 26, (label, y) => svgText(-4, y + 4, label, "end")),
    thinned(columnLabels, Math.max(26, widestText(columnLabels) + 6),
      (label, x) => svgText(x, size + 14, label, "middle")),
  ];
}

// A grid of heat maps, each {arm, cells, range, rowLabels, columnLabels, describe(row, column)}.
function mapChart({width, maps, rowTitle, columnTitle}) {
  if (!maps.length) return null;
  const inset = 22 + widestText([...new Set(maps.flatMap((map) => map.rowLabels))]);
  const columns = Math.max(1, Math.floor(width / (inset + (width < 500 ? 100 : 150) + MAP_GAP)));
  const pitchX = Math.min(Math.floor(width / columns), 300);
  const size = pitchX - inset - MAP_GAP;
  const pitchY = MAP_TOP + size + 76;

  const panels = maps.map((map, index) => {
    const left = (index % columns) * pitchX + inset;
    const top = Math.floor(index / columns) * pitchY + MAP_TOP;
    return svg("g", {"data-arm": map.arm.index, transform: `translate(${left} ${top})`},
      armMarker(map.arm, -9, -12),
      svgText(0, -8, shorten(map.arm.label, size + MAP_GAP), "start", {"fill-opacity": 1}),
      svg("rect", {width: size, height: size, "fill-opacity": 0.06}),
      drawCells(map.cells, map.range, size), drawMapLabels(map, size),
      drawYTitle(rowTitle, 11 - inset, 0, size),
      svgText(size / 2, size + 29, columnTitle, "middle"),
      drawColourBar(map.range, size + 37, size));
  });
  const root = svgRoot(width, Math.ceil(maps.length / columns) * pitchY - 14, panels);

  return attachHover(root, (x, y) => {
    const across = Math.floor(x / pitchX);
    const map = across < columns && maps[Math.floor(y / pitchY) * columns + across];
    if (!map) return null;
    const row = Math.floor(((y % pitchY) - MAP_TOP) / size * map.cells.length);
    const column = Math.floor(((x % pitchX) - inset) / size * map.cells[0].length);
    const isCell = map.cells[row]?.[column] !== undefined;
    return {arm: map.arm, lines: isCell ? map.describe(row, column) : []};
  });
}
