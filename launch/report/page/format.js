const MISSING = "–";

function formatNumber(value, digits = 4) {
  if (!isNumber(value)) return MISSING;
  const size = Math.abs(value);
  const rounded = Number(value.toPrecision(digits));
  let text = String(size >= 10 ** digits ? Math.round(value) : rounded);
  if (size >= 1e7 || (size > 0 && size < 1e-4)) text = rounded.toExponential().replace("e+", "e");
  return text.replace(/^-/, "−");
}

function formatSigned(value) {
  return (value > 0 ? "+" : "") + formatNumber(value);
}

function formatCompact(value, digits = 3) {
  const size = Math.abs(value);
  if (size < 1e4 || size >= 1e12) return formatNumber(value, size < 1e4 ? digits + 1 : digits);
  const [unit, suffix] = size >= 1e9 ? [1e9, "G"] : size >= 1e6 ? [1e6, "M"] : [1e3, "k"];
  return formatNumber(value / unit, digits) + suffix;
}

function formatTick(value) {
  return formatCompact(value, 7);
}

function counted(count, noun) {
  return `${count ?? MISSING} ${noun}${count === 1 ? "" : "s"}`;
}

function sentenceCase(name) {
  return name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");
}

let textMeasurer = null;

function textWidth(text) {
  if (!textMeasurer) {
    textMeasurer = document.createElement("canvas").getContext("2d");
    textMeasurer.font = `${CHART_FONT_SIZE}px ${CHART_FONT}`;
  }
  return textMeasurer.measureText(text).width;
}

function widestText(texts) {
  return Math.ceil(Math.max(0, ...texts.map(textWidth)));
}

// Cuts the middle, because the labels of a sweep tend to differ at both ends.
function shorten(text, width) {
  const letters = [...text];
  let short = text;
  let keep = Math.min(letters.length >> 1, Math.ceil(width / 8));
  for (; keep > 0 && textWidth(short) > width; keep--) {
    short = `${letters.slice(0, keep).join("")}…${letters.slice(-keep).join("")}`;
  }
  return short;
}

function wrapText(text, width) {
  const lines = [""];
  const words = text.split(/(?<= )/);
  for (const piece of words.flatMap((word) => (textWidth(word) > width ? [...word] : [word]))) {
    if (textWidth(lines.at(-1) + piece) > width) lines.push("");
    lines[lines.length - 1] += piece;
  }
  return lines;
}
