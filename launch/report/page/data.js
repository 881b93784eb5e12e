const isNumber = Number.isFinite;

// Keys are users' text: "constructor" must not find what every object inherits.
function lookup(object, key) {
  return object && Object.hasOwn(object, key) ? object[key] : undefined;
}

function sortedNumbers(values) {
  return [...new Set(values.filter(isNumber))].sort((a, b) => a - b);
}

// [Infinity, -Infinity] when there is no number.
function extent(values) {
  let low = Infinity;
  let high = -Infinity;
  for (const value of values) {
    if (!isNumber(value)) continue;
    if (value < low) low = value;
    if (value > high) high = value;
  }
  return [low, high];
}

// The sizes at which an object such as by_position holds something.
function sizesOf(bySize) {
  const filled = Object.entries(bySize ?? {}).filter(([, entries]) => entries?.length);
  return sortedNumbers(filled.map(([size]) => Number(size)));
}

function readReport() {
  const report = JSON.parse(document.getElementById("data").textContent);
  for (const list of ["notes", "tables", "task_tables", "metrics", "arms", "runs", "differing_keys"]) {
    report[list] ??= [];
  }
  report.size_name ??= "length";
  // The baseline takes the first style, which has the colour of the text.
  const baseline = report.arms.find((arm) => arm.is_baseline);
  let nextStyle = baseline ? 1 : 0;
  report.arms.forEach((arm, index) => {
    arm.index = index;
    arm.style = armStyle(arm === baseline ? 0 : nextStyle++, Boolean(baseline));
  });
  for (const run of report.runs) run.arm = report.arms[run.arm] ?? null;
  return report;
}
