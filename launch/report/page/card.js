const OFFSCREEN_DELAY_MS = 300;

// A control is {element, value()}. One that offers no choice has no element.
function checkbox(label, checked) {
  const input = html("input", {type: "checkbox"});
  input.checked = checked;
  return {element: html("label", {}, input, label), value: () => input.checked};
}

function selector(label, choices, nameOf, initial = 0) {
  const select = html("select", {}, choices.map((choice) => html("option", {}, nameOf(choice))));
  select.selectedIndex = initial;
  return {
    element: choices.length > 1 ? html("label", {}, label, select) : null,
    value: () => choices[select.selectedIndex],
  };
}

// `draw(arms, width)` gives the chart of those arms, or null when they have nothing to show.
// The title and the note are strings, or functions when they depend on the controls.
function chartCard(selection, {title, note = "", controls = [], draw}) {
  const textOf = (text) => (typeof text === "function" ? text() : text);
  const heading = html("h3");
  const caption = html("p", {class: "muted"});
  const plot = html("div", {class: "plot"});
  const exportButton = html("button", {
    click: () => exportChart(textOf(title), textOf(note), selection.shown, draw),
  }, "Export SVG");

  let width = 0;
  const redraw = () => {
    if (!width) return;
    heading.textContent = textOf(title);
    caption.textContent = textOf(note);
    const chart = draw(selection.shown, width);
    exportButton.disabled = !chart;
    plot.replaceChildren(chart
      ? fillElement(chart, {role: "img", "aria-label": textOf(title)}, [])
      : html("p", {class: "muted"}, "Nothing to show for the selected arms."));
  };
  // Charts out of view wait, so that the legend answers quickly in a large sweep.
  let timer = 0;
  const refresh = () => {
    clearTimeout(timer);
    const {top, bottom} = plot.getBoundingClientRect();
    if (bottom > 0 && top < innerHeight) redraw();
    else timer = setTimeout(redraw, OFFSCREEN_DELAY_MS);
  };
  selection.listeners.push(refresh);
  // Drawing changes the plot's height, which an observer must not do from its own callback.
  new ResizeObserver(() => requestAnimationFrame(() => {
    if (plot.clientWidth === width) return;
    const isFirst = !width;
    width = plot.clientWidth;
    if (isFirst) redraw();
    else refresh();
  })).observe(plot);

  return html("div", {class: "card"},
    html("div", {class: "card-head"}, heading, exportButton),
    html("div", {class: "controls", change: redraw}, controls.map((control) => control.element)),
    plot, caption);
}
