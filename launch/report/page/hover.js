let highlightedArm = null;

function highlightArm(arm) {
  if (arm === highlightedArm) return;
  highlightedArm = arm;
  for (const element of document.querySelectorAll("[data-arm]")) {
    element.classList.toggle("dimmed", arm !== null && Number(element.dataset.arm) !== arm.index);
  }
}

function showTooltip(event, hit) {
  const tooltip = document.getElementById("tooltip");
  tooltip.replaceChildren(
    html("div", {}, armSwatch(hit.arm), html("b", {}, hit.name ?? hit.arm.label)),
    ...hit.lines.filter(Boolean).map((line) => html("div", {}, line)));
  tooltip.hidden = false;
  const place = (pointer, size, room) =>
    Math.max(4, pointer + 14 + size < room ? pointer + 14 : pointer - 14 - size);
  const {clientWidth, clientHeight} = document.documentElement;
  tooltip.style.left = `${place(event.clientX, tooltip.offsetWidth, clientWidth)}px`;
  tooltip.style.top = `${place(event.clientY, tooltip.offsetHeight, clientHeight)}px`;
}

function hideTooltip() {
  document.getElementById("tooltip").hidden = true;
}

// `find(x, y)` gives null or {arm, lines, name?, point?}. A point is ringed and its arm
// highlighted, to tell which of many lines the tooltip is about.
function attachHover(root, find) {
  const ring = svg("circle", {r: 6, fill: "none", stroke: "currentColor", "stroke-width": 1.5});
  const clear = () => {
    ring.remove();
    hideTooltip();
    highlightArm(null);
  };
  const update = (event) => {
    const hit = find(...pointerPosition(root, event));
    if (!hit) return clear();
    showTooltip(event, hit);
    if (!hit.point) return;
    root.append(fillElement(ring, {cx: hit.point[0], cy: hit.point[1]}, []));
    highlightArm(hit.arm);
  };
  root.addEventListener("pointermove", update);
  root.addEventListener("click", update);
  root.addEventListener("pointerleave", clear);
  return root;
}
