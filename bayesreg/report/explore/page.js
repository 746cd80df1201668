// The controls and the words. Names from the user's table reach the page as text, never as markup.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const slider = byId("slider"), priors = byId("prior"), zoom = byId("zoom");
const terms = [...document.getElementsByName("term")];
const currentPrior = () => data.priors[priors.selectedIndex];
const currentStop = () => currentPrior().stops[slider.valueAsNumber];
const formatLam = (stop) => format(stop.lam, 7);
// The stop that the user last chose, and the one that is on show. A change of prior parts them.
let chosen, shown;

// Fills each element whose data-show is one of these names.
function show(texts) {
  for (const [name, text] of Object.entries(texts)) {
    for (const element of document.querySelectorAll(`[data-show=${name}]`)) element.textContent = text;
  }
}

function writeWords(prior, stop, term) {
  const { mode, mean, peak } = stop.terms[term];
  const perUnit = (w) => `(${format(w / data.column_sd[term])} per unit).`;
  const snap = prior.stops.find((each) => each.terms[term].mode === 0);
  slider.setAttribute("aria-valuetext", `lambda ${formatLam(stop)}`);
  show({
    lam: formatLam(stop),
    term: data.terms[term],
    mode: mode === 0 ? "exactly 0." : `${format(mode)} per sd`,
    modePerUnit: mode === 0 ? "" : perUnit(mode),
    mean: `${format(mean)} per sd`,
    meanPerUnit: perUnit(mean),
    peak: format(peak, 3),
    leastSquares: format(data.least_squares[term], 3),
    snap: snap ? "is first exactly 0 at" : "is never exactly 0.",
    snapLam: snap ? `λ = ${formatLam(snap)}.` : "",
    penalty: prior.penalty,
    budget: format(stop.budget),
  });
}

function writeTables(stop) {
  byId("values").querySelectorAll("tbody").forEach((body, term) => {
    for (const row of body.rows) {
      const w = stop.terms[term][row.dataset.row];
      row.classList.toggle("zero", w === 0);
      row.cells[1].textContent = format(w);
      row.cells[2].textContent = format(w / data.column_sd[term]);
    }
  });
}

function draw() {
  const prior = currentPrior(), term = terms.findIndex((radio) => radio.checked);
  shown = currentStop();
  document.documentElement.style.setProperty("--prior", prior.colour);
  const magnified = drawGeometry(byId("geometry"), data, shown);
  const whole = shown.budget === 0 ? "The ball has shrunk to a point." : "";
  show({ closeUp: magnified ? "The box is a close-up of the mode." : whole });
  drawDensity(byId("density"), data, prior.stops, shown, term, zoom.checked);
  drawPath(byId("path"), prior.stops, shown, term);
  writeWords(prior, shown, term);
  writeTables(shown);
}

function slide() {
  chosen = currentStop();
  byId("switched").textContent = "";
  draw();
}

// One λ cannot serve all three: the lasso's is in the response's units, and ridge's has none.
// So the length of the posterior mean is what carries over.
function switchPrior() {
  const length = (stop) => Math.hypot(...stop.terms.map((term) => term.mean));
  const gaps = currentPrior().stops.map((stop) => Math.abs(length(stop) - length(chosen)));
  slider.value = gaps.indexOf(Math.min(...gaps));
  const note = byId("switched"), lam = (stop) => add(note, "span", { class: "number" }, formatLam(stop));
  note.textContent = "Each prior has its own scale of λ. To shrink about as much, λ went from ";
  note.append(lam(shown), " to ");
  note.append(lam(currentStop()), ".");
  draw();
}

show({
  n: format(data.n, 12),
  sigma: format(data.sigma),
  sd0: format(data.column_sd[0]),
  sd1: format(data.column_sd[1]),
  correlation: format(Number(data.correlation.toFixed(3))),
});
terms[data.opening.term].checked = true;
slider.max = data.priors[0].stops.length - 1;
slider.value = data.opening.stop;
slider.addEventListener("input", slide);
priors.addEventListener("input", switchPrior);
for (const control of [zoom, ...terms]) control.addEventListener("input", draw);
slide();
