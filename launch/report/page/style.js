// Okabe and Ito's colours, with grey in place of yellow, which is hard to see on white.
const ARM_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#8f8f8f"];
const ARM_DASHES = [null, "7 3", "2 3", "9 3 2 3", "14 4", "4 6", "7 2 2 2 2 2"];
const ARM_SHAPES = [
  "M-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0z",
  "M-3.3-3.3h6.6v6.6h-6.6z",
  "M0-4.6L4.4 3.4H-4.4z",
  "M0-4.8L4.4 0 0 4.8-4.4 0z",
  "M0 4.6L4.4-3.4H-4.4z",
  "M-1.4-4.5h2.8v3.1h3.1v2.8h-3.1v3.1h-2.8v-3.1h-3.1v-2.8h3.1z",
  "M4.6 0L-3.4 4.4V-4.4z",
];
const STAR_SHAPE = "M0-7.5L2-2.7 7.1-2.3 3.2 1 4.4 6.1 0 3.4-4.4 6.1-3.2 1-7.1-2.3-2-2.7z";
const VIRIDIS = [
  [68, 1, 84], [71, 45, 123], [59, 82, 139], [44, 114, 142], [33, 145, 140],
  [40, 174, 128], [94, 201, 98], [173, 220, 48], [253, 231, 37],
];

function armStyle(index, inkFirst) {
  const colours = inkFirst ? ["currentColor", ...ARM_COLOURS] : [...ARM_COLOURS, "currentColor"];
  const round = Math.floor(index / colours.length);
  return {
    colour: colours[index % colours.length],
    dash: ARM_DASHES[round % ARM_DASHES.length],
    shape: ARM_SHAPES[(round + Math.floor(round / ARM_DASHES.length)) % ARM_SHAPES.length],
  };
}

function armStroke(arm, width) {
  const {colour, dash} = arm.style;
  return {
    fill: "none", stroke: colour, "stroke-width": width, "stroke-dasharray": dash,
    "stroke-linejoin": "round",
  };
}

function armMarker(arm, x, y, scale = 1) {
  const transform = `translate(${x.toFixed(1)} ${y.toFixed(1)}) scale(${scale})`;
  return svg("path", {d: arm.style.shape, fill: arm.style.colour, transform});
}

function publishedMarker(colour, x, y) {
  return svg("path", {
    d: STAR_SHAPE, fill: "none", stroke: colour, "stroke-width": 1.4,
    transform: `translate(${x} ${y})`,
  });
}

const SAMPLE_WIDTH = 34;

function armSample(arm, x, y) {
  const line = svg("path", {d: `M${x} ${y}h${SAMPLE_WIDTH}`, ...armStroke(arm, 1.8)});
  return [line, armMarker(arm, x + SAMPLE_WIDTH / 2, y)];
}

function armSwatch(arm) {
  const attributes = {class: "swatch", width: SAMPLE_WIDTH, height: 12, "aria-hidden": true};
  return svg("svg", attributes, armSample(arm, 0, 6));
}

function armName(arm) {
  return arm.is_baseline ? `${arm.label} (baseline)` : arm.label;
}

function heatColour(fraction) {
  const place = fraction * (VIRIDIS.length - 1);
  const index = Math.min(Math.floor(place), VIRIDIS.length - 2);
  const blend = (from, channel) => from + (VIRIDIS[index + 1][channel] - from) * (place - index);
  return `rgb(${VIRIDIS[index].map(blend).map(Math.round)})`;
}
