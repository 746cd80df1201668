"use strict";
// This script only draws. Names from the user's table reach the page as text, never as markup.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const controls = { slider: byId("slider"), prior: byId("prior"), term: byId("term"), zoom: byId("zoom") };
const AREA = { left: 66, top: 10, size: 284 };

function format(value, digits = 4) {
  const rounded = Number(value.toPrecision(digits));
  const plain = rounded === 0 || (Math.abs(rounded) >= 1e-3 && Math.abs(rounded) < 1e5);
  return plain ? String(rounded) : rounded.toExponential();
}

function perSd(term) {
  const letters = [...data.terms[term]];
  return `${letters.length > 22 ? letters.slice(0, 21).join("") + "…" : data.terms[term]}, per sd`;
}

function add(parent, tag, attributes = {}, text = "") {
  const element = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

// An axis has a label, ticks, and a function from a value to its share of the way along.
function linear(values, label, margin = 0.08) {
  const pad = margin * (Math.max(...values) - Math.min(...values)) || 1;
  const low = Math.min(...values) - pad, high = Math.max(...values) + pad;
  const power = 10 ** Math.floor(Math.log10((high - low) / 5));
  const step = [1, 2, 5, 10].map((k) => k * power).find((size) => (high - low) / size <= 5.5);
  const ticks = [];
  for (let k = Math.ceil(low / step); k * step <= high; k++) ticks.push(k * step);
  return { label, ticks, share: (value) => (value - low) / (high - low) };
}

function logarithmic(values, label) {
  const low = Math.log10(values[0]), high = Math.log10(values.at(-1));
  const ticks = [];
  for (let k = Math.floor(low); k <= high; k += Math.ceil((high - low) / 5)) {
    ticks.push(...(high - low < 2.5 ? [1, 3] : [1]).map((lead) => lead * 10 ** k));
  }
  const share = (value) => 0.03 + (0.94 * (Math.log10(value) - low)) / (high - low);
  return { label, ticks: ticks.filter((tick) => share(tick) >= 0 && share(tick) <= 1), share };
}

// Empties a view, draws its axes, and returns the pens that draw within them.
function plot(id, xAxis, yAxis) {
  const svg = byId(id), { left, top, size } = AREA, bottom = top + size;
  const x = (value) => size * xAxis.share(value), y = (value) => size * (1 - yAxis.share(value));
  svg.replaceChildren();
  add(svg, "path", { class: "axis", d: `M${left} ${top}v${size}h${size}` });
  for (const tick of xAxis.ticks) {
    add(svg, "path", { class: "axis", d: `M${left + x(tick)} ${bottom}v4` });
    add(svg, "text", { x: left + x(tick), y: bottom + 18 }, format(tick, 10));
  }
  for (const tick of yAxis.ticks) {
    add(svg, "path", { class: "axis", d: `M${left} ${top + y(tick)}h-4` });
    add(svg, "text", { class: "left", x: left - 7, y: top + y(tick) + 4 }, format(tick, 10));
  }
  add(svg, "text", { x: left + size / 2, y: bottom + 38 }, xAxis.label);
  add(svg, "text", { transform: `translate(12 ${top + size / 2}) rotate(-90)` }, yAxis.label);

  const inner = add(svg, "svg", { x: left, y: top, width: size, height: size });
  const path = (kind, d) => add(inner, "path", { class: kind, d });
  const through = (points) => "M" + points.map(([u, v]) => `${x(u)} ${y(v)}`).join("L");
  const at = (point, kind, d) => path(kind, d).setAttribute("transform", `translate(${x(point[0])} ${y(point[1])})`);
  return {
    line: (kind, points) => path(kind, through(points)),
    shape: (kind, points) => path(kind, through(points) + "Z"),
    upright: (kind, value) => path(kind, `M${x(value)} 0v${size}`),
    level: (kind, value) => path(kind, `M0 ${y(value)}h${size}`),
    cross: (point) => at(point, "cross", "M-6 0h12M0 -6v12"),
    mean: (point) => at(point, "mark mean", "M-7 0L0 -7L7 0L0 7Z"),
    mode: (point) => at(point, "mark mode", "M-5.5 0a5.5 5.5 0 1 0 11 0a5.5 5.5 0 1 0 -11 0"),
  };
}

// The axes hold still while the slider moves, so that motion means something.
const planeRange = data.priors.flatMap((prior) => prior.stops[0].ball.flat()).concat(data.least_squares);
const termRange = (stops, term) => [0, ...stops.flatMap((stop) => [stop.terms[term].lower, stop.terms[term].upper])];

function drawGeometry(stop) {
  const pen = plot("geometry", linear(planeRange, perSd(0)), linear(planeRange, perSd(1)));
  for (const contour of data.contours) pen.shape("contour", contour);
  pen.upright("axis", 0);
  pen.level("axis", 0);
  pen.shape("ball", stop.ball);
  pen.shape("loss", stop.contour);
  pen.cross(data.least_squares);
  pen.mean(stop.terms.map((term) => term.mean));
  pen.mode(stop.terms.map((term) => term.mode));
}

function drawDensity(stops, stop, term) {
  const own = stop.terms[term], below = -0.06;
  const range = controls.zoom.checked ? [own.posterior.start, own.posterior.end, own.mode] : termRange(stops, term);
  const pen = plot("density", linear(range, perSd(term), 0.15), linear([below, 1], "density, relative to its peak", 0.05));
  const points = ({ start, end, heights }) =>
    heights.map((height, i) => [start + ((end - start) * i) / (heights.length - 1), height / 1000]);
  pen.upright("axis", 0);
  pen.level("axis", 0);
  pen.shape("posterior", [[own.posterior.start, 0], ...points(own.posterior), [own.posterior.end, 0]]);
  pen.line("likelihood", points(own.likelihood));
  pen.line("prior", points(own.prior));
  pen.line("interval", [[own.lower, below], [own.upper, below]]);
  for (const kind of ["mean", "mode"]) {
    pen.line(kind, [[own[kind], below], [own[kind], 1.05]]);
    pen[kind]([own[kind], below]);
  }
}

function drawPath(stops, stop, term) {
  const along = (name, which = term) => stops.map((each) => [each.lam, each.terms[which][name]]);
  const range = termRange(stops, term).concat(stops.map((each) => each.terms[1 - term].mode));
  const pen = plot("path", logarithmic(stops.map((each) => each.lam), "λ"), linear(range, perSd(term)));
  pen.shape("band", along("lower").concat(along("upper").reverse()));
  pen.level("axis", 0);
  pen.line("other", along("mode", 1 - term));
  pen.upright("cursor", stop.lam);
  for (const kind of ["mean", "mode"]) {
    pen.line(kind, along(kind));
    pen[kind]([stop.lam, stop.terms[term][kind]]);
  }
}

function writeValues(prior, stop, term) {
  const { mode, mean } = stop.terms[term];
  byId("lam").textContent = format(stop.lam);
  controls.slider.setAttribute("aria-valuetext", `lambda ${format(stop.lam)}`);
  byId("penalty").textContent = prior.penalty;
  byId("budget").textContent = format(stop.budget);
  byId("verdict").textContent =
    `The mode of ${data.terms[term]} is ${mode === 0 ? "exactly 0" : format(mode)}. ` +
    `Its posterior mean is ${format(mean)}.`;
  byId("values").replaceChildren();
  stop.terms.forEach((own, which) => {
    const row = add(byId("values"), "tr");
    add(row, "th", { scope: "row" }, data.terms[which]);
    for (const name of ["mode", "mean", "lower", "upper"]) {
      add(row, "td", own[name] === 0 ? { class: "zero" } : {}, format(own[name]));
    }
  });
}

function draw() {
  const prior = data.priors[controls.prior.selectedIndex], term = controls.term.selectedIndex;
  const stop = prior.stops[controls.slider.valueAsNumber];
  drawGeometry(stop);
  drawDensity(prior.stops, stop, term);
  drawPath(prior.stops, stop, term);
  writeValues(prior, stop, term);
}

function start() {
  for (const prior of data.priors) add(controls.prior, "option", {}, prior.name);
  for (const name of data.terms) add(controls.term, "option", {}, name);
  for (const span of document.querySelectorAll(".prob")) span.textContent = `${format(100 * data.prob)}%`;
  byId("source").textContent =
    `The response is ${data.response}, from ${data.source} (n = ${format(data.n, 12)}). ` +
    `σ is held at ${format(data.sigma)}. For a coefficient in its column's own units, divide by the sd: ` +
    `${data.terms.map((name, term) => `${format(data.column_sd[term])} for ${name}`).join(" and ")}.`;
  // Begin on the weaker term, which is the first to reach zero.
  controls.term.selectedIndex = Number(Math.abs(data.least_squares[1]) < Math.abs(data.least_squares[0]));
  controls.slider.max = data.priors[0].stops.length - 1;
  controls.slider.value = Math.round(controls.slider.max / 2);
  for (const control of Object.values(controls)) control.addEventListener("input", draw);
  draw();
}

start();
