function linearTicks(low, high, count) {
  const rough = (high - low) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power * 1.4 >= rough);
  const first = Math.ceil(low / step);
  const length = Math.floor(high / step) - first + 1;
  return Array.from({length}, (_, index) => (first + index) * step);
}

function powerTicks(base, low, high, count) {
  const first = Math.ceil(Math.log(low) / Math.log(base));
  const last = Math.floor(Math.log(high) / Math.log(base));
  const stride = Math.max(1, Math.ceil((last - first + 1) / count));
  const ticks = [];
  for (let power = first; power <= last; power += stride) ticks.push(base ** power);
  return ticks;
}

function logTicks(low, high, count) {
  if (high / low < 8) return linearTicks(low, high, count);
  if (high / low > 1000) return powerTicks(10, low, high, count + 2);
  return powerTicks(10, low / 10, high, Infinity)
    .flatMap((power) => [power, 2 * power, 5 * power])
    .filter((tick) => tick >= low && tick <= high);
}

// Maps the values onto the pixels from `start` to `end`. The axis has a `kind` ("linear", "log"
// or "log2") and may ask for `whole` ticks, or for `fromZero`: no margin below zero.
function makeScale(axis, values, start, end, tickCount) {
  const isLog = axis.kind === "log" || axis.kind === "log2";
  const accepts = (value) => isNumber(value) && (!isLog || value > 0);
  const forward = isLog ? Math.log : (value) => value;
  let [low, high] = extent(values.filter(accepts)).map(forward);
  if (!(low <= high)) [low, high] = [0, 1];
  if (axis.fromZero) [low, high] = [0, high || 1];
  const isFlat = high - low <= Math.abs(high) * 1e-9;
  const flatMargin = isLog ? 0.2 : Math.abs(high) * 0.1 || 1;
  const margin = isFlat ? flatMargin : (high - low) * 0.05;
  if (!axis.fromZero) low -= margin;
  high += margin;

  const ends = [low, high].map((v) => Math.min(isLog ? Math.exp(v) : v, Number.MAX_VALUE));
  let ticks = (isLog ? logTicks : linearTicks)(...ends, tickCount);
  if (axis.kind === "log2") {
    const measured = sortedNumbers(values.filter(accepts));
    const powers = powerTicks(2, ...ends, tickCount + 3);
    ticks = powers.length < 2 ? measured : powers;
  }
  if (axis.whole) ticks = ticks.filter(Number.isInteger);

  // Renderers drop or crawl through dashed paths that reach far outside the picture.
  const at = (value) => {
    const fraction = isLog && value <= 0 ? -1 : (forward(value) - low) / (high - low);
    return Math.round((start + Math.max(-20, Math.min(20, fraction)) * (end - start)) * 10) / 10;
  };
  return {at, accepts, ticks};
}

function spansDecades(values) {
  const [low, high] = extent(values);
  return low > 0 && high / low > 10;
}

function drawXAxis(scale, title, box) {
  let taken = -Infinity;
  const ticks = scale.ticks.map((tick) => {
    const x = scale.at(tick);
    const label = scale.format?.(tick) ?? formatTick(tick);
    const half = textWidth(label) / 2;
    const fits = x - half > taken + 6;
    if (fits) taken = x + half;
    return [
      svgRule(x, box.top, x, box.bottom, 0.08),
      fits && svgText(x, box.bottom + 16, label, "middle"),
    ];
  });
  return [
    ticks,
    svgRule(box.left, box.bottom, box.right, box.bottom, 0.4),
    svgText((box.left + box.right) / 2, box.bottom + 34, shorten(title, box.right - box.left + 40),
      "middle"),
  ];
}

function drawYTitle(title, x, top, bottom) {
  const transform = `translate(${x} ${(top + bottom) / 2}) rotate(-90)`;
  return svgText(0, 0, shorten(title, bottom - top), "middle", {transform});
}

function drawYAxis(scale, title, box) {
  const ticks = scale.ticks.map((tick) => [
    svgRule(box.left, scale.at(tick), box.right, scale.at(tick), 0.08),
    svgText(box.left - 6, scale.at(tick) + 4, formatTick(tick), "end"),
  ]);
  return [ticks, drawYTitle(title, 11, box.top, box.bottom)];
}
