// The three views. Their axes hold still while the slider moves, so that motion means something.
// Only the middle one may zoom, and the depth of its logs follows λ.

const CLOSE_UP = { size: 120, leastPower: 1.25 };
// The middle view zooms by itself when the posterior, or all three curves, fill less of it than this.
const LEAST_SHARE = { posterior: 1 / 12, curves: 1 / 3 };
const intervals = (stops, term) => [0, ...stops.flatMap((stop) => [stop.terms[term].lower, stop.terms[term].upper])];
const modeOf = (stop) => stop.terms.map((term) => term.mode);
const placed = (stop, outline) => stop[outline].map((offset) => offset.map((value, j) => value + stop.terms[j].mode));

const planeAxis = (data) => linear(data.priors.flatMap((prior) => placed(prior.stops[0], "ball").flat()).concat(data.least_squares));
const extent = (axis, [low, high]) => axis.share(high) - axis.share(low);

// How much the close-up magnifies, or 0 if there is none.
function closeUpPower(axis, stop) {
  const power = CLOSE_UP.size / (AREA.size * extent(axis, [-stop.reach, stop.reach]));
  return stop.reach > 0 && power >= CLOSE_UP.leastPower ? power : 0;
}

function drawGeometry(svg, axis, data, stop) {
  const pen = plot(svg, axis, axis);
  for (const contour of data.contours) pen.shape("contour", contour);
  // The mean is small and goes underneath, and the mode is a ring, so that neither hides a corner.
  pen.mean(stop.terms.map((term) => term.mean), 5);
  drawTouching(pen, data, stop);

  const power = closeUpPower(axis, stop);
  if (!power) return;
  // Nothing happens in the quadrant opposite least squares.
  const { size } = CLOSE_UP, far = AREA.size - size - 4, [u, v] = data.least_squares;
  const square = { left: AREA.left + (u > 0 ? 4 : far), top: AREA.top + (v > 0 ? far : 4), size };
  const close = pens(svg, square, ...modeOf(stop).map((w) => linear([w - stop.reach, w + stop.reach], 0.02)), "close-up");
  close.frame("paper");
  drawTouching(close, data, stop);
  close.frame("border");
  close.remark(u * v > 0 ? "end" : "start", `×${format(power, 2)}`);
}

function drawTouching(pen, data, stop) {
  pen.upright("axis", 0);
  pen.level("axis", 0);
  pen.shape("loss", placed(stop, "contour"));
  pen.shape("ball", placed(stop, "ball"));
  pen.cross(data.least_squares);
  pen.ring(modeOf(stop));
}

// It holds every stop's interval and likelihood.
function densityAxis(data, stops, term) {
  const aroundPeaks = stops.flatMap((each) => {
    const { peak, start, end } = each.terms[term].likelihood;
    return [peak - (end - start) / 5, peak + (end - start) / 5];
  });
  return linear([...intervals(stops, term), ...aroundPeaks, data.least_squares[term]]);
}

function needsZoom(whole, { posterior, logs }) {
  return extent(whole, [posterior.start, posterior.end]) < LEAST_SHARE.posterior || extent(whole, logs.span) < LEAST_SHARE.curves;
}

function drawDensity(svg, whole, own, leastSquares, zoom) {
  const axis = zoom ? linear([own.posterior.start, own.posterior.end, own.mode]) : whole, below = -0.1;
  const pen = plot(svg, axis, linear([below, 1.15], 0.05, 160));
  const points = ({ start, end, heights }) =>
    heights.map((height, i) => [start + ((end - start) * i) / (heights.length - 1), height / 1000]);
  pen.upright("axis", 0);
  pen.level("axis", 0);
  pen.shape("posterior", [[own.posterior.start, 0], ...points(own.posterior), [own.posterior.end, 0]]);
  pen.line("likelihood", points(own.likelihood));
  pen.line("prior", points(own.prior));
  pen.line("interval", [[own.lower, below], [own.upper, below]]);
  pen.cross([leastSquares, 1]);
  for (const kind of ["mean", "mode"]) {
    pen.line(kind, [[own[kind], below], [own[kind], 1]]);
    pen[kind]([own[kind], below]);
  }
  for (const kind of ["prior", "likelihood"]) {
    if (axis.share(own[kind].peak) < 0) pen.remark("start", `← ${kind}`);
    if (axis.share(own[kind].peak) > 1) pen.remark("end", `${kind} →`);
  }
  if (zoom) pen.remark("middle", `zoom ×${format(extent(axis, own.logs.span) / extent(whole, own.logs.span), 2)}`);
}

// Even when zoomed it keeps all three peaks, which the densities may lose.
function drawLogs(svg, whole, { logs, lower, upper }, zoom) {
  const { span, depth, w, values: [prior, likelihood] } = logs;
  const pen = plot(svg, zoom ? linear(span) : whole, linear([-depth, 0], 0.04, 200));
  const points = (values) => values.map((value, i) => [w[i], (depth * value) / 1000]);
  pen.shape("band", [[lower, depth], [upper, depth], [upper, -2 * depth], [lower, -2 * depth]]);
  pen.upright("axis", 0);
  pen.line("sum", points(prior.map((value, i) => value + likelihood[i])));
  pen.line("likelihood", points(likelihood));
  pen.line("prior", points(prior));
}

// The frame fits the chosen term. A far larger other term would flatten its snap.
function drawPath(svg, stops, stop, term) {
  const along = (name, which = term) => stops.map((each) => [each.lam, each.terms[which][name]]);
  const range = intervals(stops, term).concat(stops.map((each) => each.terms[term].mode));
  const pen = plot(svg, logarithmic(stops.map((each) => each.lam)), linear(range));
  pen.shape("band", along("lower").concat(along("upper").reverse()));
  pen.level("axis", 0);
  pen.line("other", along("mode", 1 - term));
  pen.upright("cursor", stop.lam);
  for (const kind of ["mean", "mode"]) {
    pen.line(kind, along(kind));
    pen[kind]([stop.lam, stop.terms[term][kind]]);
  }
}
