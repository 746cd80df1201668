// The controls and the words. Names from the user's table reach the page as text, never as markup.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const slider = byId("slider"), priors = byId("prior"), zoom = byId("zoom");
const terms = [...document.getElementsByName("term")];
const currentPrior = () => data.priors[priors.selectedIndex];
const currentStop = () => currentPrior().stops[slider.valueAsNumber];
const formatLam = (stop) => format(stop.lam, 7);
const plane = planeAxis(data);
// Found once, so that the unseen copies that reserveRoom makes are not among them.
const fields = [...document.querySelectorAll("[data-show], [data-if]")];
// The stop that the user last chose, and the one that is on show. A change of prior parts them.
let chosen, shown;
// The zoom is automatic until the user sets it.
let zoomIsSet = false;

// Fills each element whose data-show is one of these names, and shows or hides each whose data-if is.
function show(values) {
  for (const field of fields) {
    if (field.dataset.show in values) field.textContent = values[field.dataset.show];
    if (field.dataset.if in values) field.hidden = !values[field.dataset.if];
  }
}

function writeWords(prior, stop, term) {
  const { mode, mean, likelihood, posterior } = stop.terms[term];
  const snap = prior.stops.find((each) => each.terms[term].mode === 0);
  show({
    lam: formatLam(stop),
    term: data.terms[term],
    unit: data.units[term],
    corners: prior.l1_ratio > 0,
    round: prior.l1_ratio === 0,
    zero: mode === 0,
    nonzero: mode !== 0,
    mode: format(mode),
    modePerUnit: format(mode / data.column_sd[term]),
    mean: format(mean),
    meanPerUnit: format(mean / data.column_sd[term]),
    likelihoodPeak: format(likelihood.peak, 3),
    posteriorPeak: format(posterior.peak, 3),
    roughMode: format(mode, 3),
    leastSquares: format(data.least_squares[term], 3),
    snap: snap ? "is first exactly 0 at" : "is never exactly 0.",
    snapLam: snap ? `λ = ${formatLam(snap)}.` : "",
    penalty: prior.penalty,
    budget: format(stop.budget),
    closeUp: closeUpPower(plane, stop) > 0,
    point: stop.budget === 0,
  });
}

// One λ cannot serve all three: the lasso's is in the response's units, and ridge's has none.
// So the length of the posterior mean is what carries over, as far as the slider reaches.
const meanLength = (stop) => Math.hypot(...stop.terms.map((term) => term.mean));
const mismatch = (one, other) => Math.abs(Math.log(meanLength(one) / meanLength(other)));

function nearest(prior, stop) {
  const gaps = prior.stops.map((each) => mismatch(each, stop));
  return gaps.indexOf(Math.min(...gaps));
}

function writeSwitch(from, to) {
  const alike = mismatch(from, to) < Math.log(1.2), ratio = meanLength(to) / meanLength(from);
  show({
    unswitched: false,
    switched: true,
    from: formatLam(from),
    to: formatLam(to),
    shrinks: alike ? "about as much" : ratio > 1 ? "less" : "more",
    unlike: !alike,
    ratio: format(ratio, 2),
  });
}

// Beneath each text that changes lies an unseen copy of every shape that it can take. So at any
// width it has the room of the largest, and nothing below it moves.
function reserveRoom() {
  const slots = [...document.querySelectorAll(".slot")].map((slot) => [slot, new Set()]);
  const copy = () => {
    for (const [slot, shapes] of slots) {
      const shape = slot.firstElementChild.innerHTML.replace(/\d/g, "0");
      if (!shapes.has(shape)) slot.append(slot.firstElementChild.cloneNode(true));
      shapes.add(shape);
    }
  };
  show({ unswitched: true, switched: false });
  for (const prior of data.priors) for (const stop of prior.stops) for (const term of [0, 1]) {
    writeWords(prior, stop, term);
    copy();
  }
  for (const prior of data.priors) for (const stop of prior.stops) for (const other of data.priors) {
    if (other === prior) continue;
    const match = other.stops[nearest(other, stop)];
    for (const pair of [[stop, match], [match, stop]]) {
      writeSwitch(...pair);
      copy();
    }
  }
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
  slider.setAttribute("aria-valuetext", `lambda ${formatLam(shown)}`);
  const own = shown.terms[term], whole = densityAxis(data, prior.stops, term);
  if (!zoomIsSet) zoom.checked = needsZoom(whole, own);
  drawGeometry(byId("geometry"), plane, data, shown);
  drawDensity(byId("density"), whole, own, data.least_squares[term], zoom.checked);
  drawLogs(byId("logs"), whole, own, zoom.checked);
  drawPath(byId("path"), prior.stops, shown, term);
  writeWords(prior, shown, term);
  writeTables(shown);
}

function slide() {
  chosen = currentStop();
  show({ unswitched: true, switched: false });
  draw();
}

function switchPrior() {
  slider.value = nearest(currentPrior(), chosen);
  writeSwitch(shown, currentStop());
  draw();
}

// A browser takes a control that is under the sticky bar to be in view.
function uncover({ target }) {
  const bar = document.querySelector(".controls"), box = target.getBoundingClientRect();
  const covered = bar.getBoundingClientRect().bottom + box.height - box.top;
  if (covered > 0 && !bar.contains(target) && target.matches(":focus-visible")) scrollBy(0, -covered);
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
document.addEventListener("focusin", uncover);
zoom.addEventListener("input", () => (zoomIsSet = true));
for (const control of [zoom, ...terms]) control.addEventListener("input", draw);
reserveRoom();
slide();
