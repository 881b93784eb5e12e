// Strings become text nodes, so a name from the data is never parsed as markup.
function fillElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value != null) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

// An attribute whose value is a function is a listener for the event of that name.
function html(tag, attributes = {}, ...children) {
  return fillElement(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  return fillElement(element, attributes, children);
}

// Charts are styled by attributes alone, so that an exported one needs no style sheet.
const CHART_FONT = "Helvetica, Arial, sans-serif";
const CHART_FONT_SIZE = 12;

function svgRoot(width, height, ...children) {
  return svg("svg", {
    width, height, viewBox: `0 0 ${width} ${height}`, fill: "currentColor",
    "font-family": CHART_FONT, "font-size": CHART_FONT_SIZE,
  }, children);
}

function svgText(x, y, text, anchor = "start", attributes = {}) {
  return svg("text", {x, y, "text-anchor": anchor, "fill-opacity": 0.8, ...attributes}, text);
}

function svgRule(x1, y1, x2, y2, opacity, attributes = {}) {
  return svg("line", {
    x1, y1, x2, y2, stroke: "currentColor", "stroke-opacity": opacity, ...attributes,
  });
}

function pointerPosition(element, event) {
  const box = element.getBoundingClientRect();
  return [event.clientX - box.left, event.clientY - box.top];
}
