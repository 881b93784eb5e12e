function drawRowValue(row, x, y, asBar) {
  const {colour} = row.arm.style;
  if (asBar) {
    const end = x.at(row.value);
    return [
      svg("rect", {x: x.at(0), y: y - 6, width: end - x.at(0), height: 12, fill: colour}),
      svgText(end + 5, y + 4, formatCompact(row.value)),
    ];
  }
  return [
    isNumber(row.low) && isNumber(row.high) && svg("path", {
      d: `M${x.at(row.low)} ${y - 4}v8m0-4H${x.at(row.high)}m0-4v8`,
      fill: "none", stroke: colour, "stroke-width": 1.5,
    }),
    isNumber(row.value) && armMarker(row.arm, x.at(row.value), y, 1.15),
    isNumber(row.published) && publishedMarker(colour, x.at(row.published), y),
  ];
}

// One row for each arm: {arm, value, lines, low?, high?, published?}, as a bar or as a marker
// with an interval.
function rowChart({width, rows, title, bars = false, zeroLine = false}) {
  if (!rows.length) return null;
  const pitch = rows.length > 16 ? 18 : 26;
  const labelWidth = Math.min(widestText(rows.map((row) => row.arm.label)), width * 0.4);
  const box = {
    left: labelWidth + 12, right: width - (bars ? 40 : 16), top: 4, bottom: 8 + rows.length * pitch,
  };
  const values = rows.flatMap((row) => [row.value, row.low, row.high, row.published]);
  if (zeroLine) values.push(0);
  const tickCount = Math.max(3, Math.floor((box.right - box.left) / 80));
  const x = makeScale({kind: "linear", fromZero: bars}, values, box.left, box.right, tickCount);

  const groups = rows.map((row, index) => {
    const y = box.top + (index + 0.5) * pitch;
    return svg("g", {"data-arm": row.arm.index},
      !bars && svgRule(box.left, y, box.right, y, 0.06),
      svgText(labelWidth + 2, y + 4, shorten(row.arm.label, labelWidth), "end"),
      drawRowValue(row, x, y, bars));
  });
  const hasPublished = rows.some((row) => isNumber(row.published));
  const root = svgRoot(width, box.bottom + (hasPublished ? 60 : 40),
    drawXAxis(x, title, box), zeroLine && svgRule(x.at(0), box.top, x.at(0), box.bottom, 0.7),
    groups, hasPublished && drawPublishedKey(box.bottom + 50));
  return attachHover(root, (_, top) => rows[Math.floor((top - box.top) / pitch)] ?? null);
}
