// The three views. Their axes hold still while the slider moves, so that motion means something.

const CLOSE_UP = { size: 120, leastPower: 1.25 };
const intervals = (stops, term) => [0, ...stops.flatMap((stop) => [stop.terms[term].lower, stop.terms[term].upper])];
const modeOf = (stop) => stop.terms.map((term) => term.mode);
const placed = (stop, outline) => stop[outline].map((offset) => offset.map((value, j) => value + stop.terms[j].mode));

// Returns whether it drew a close-up.
function drawGeometry(svg, data, stop) {
  const axis = linear(data.priors.flatMap((prior) => placed(prior.stops[0], "ball").flat()).concat(data.least_squares));
  const pen = plot(svg, axis, axis);
  for (const contour of data.contours) pen.shape("contour", contour);
  // The mean is small and goes underneath, and the mode is a ring, so that neither hides a corner.
  pen.mean(stop.terms.map((term) => term.mean), 5);
  drawTouching(pen, data, stop);

  const power = CLOSE_UP.size / (2 * AREA.size * (axis.share(stop.reach) - axis.share(0)));
  if (stop.reach === 0 || power < CLOSE_UP.leastPower) return false;
  // Nothing happens in the quadrant opposite least squares.
  const { size } = CLOSE_UP, far = AREA.size - size - 4, [u, v] = data.least_squares;
  const square = { left: AREA.left + (u > 0 ? 4 : far), top: AREA.top + (v > 0 ? far : 4), size };
  const close = pens(svg, square, ...modeOf(stop).map((w) => linear([w - stop.reach, w + stop.reach], 0.02)), "close-up");
  close.frame("paper");
  drawTouching(close, data, stop);
  close.frame("border");
  close.remark(u * v > 0 ? "end" : "start", `×${format(power, 2)}`);
  return true;
}

function drawTouching(pen, data, stop) {
  pen.upright("axis", 0);
  pen.level("axis", 0);
  pen.shape("loss", placed(stop, "contour"));
  pen.shape("ball", placed(stop, "ball"));
  pen.cross(data.least_squares);
  pen.ring(modeOf(stop));
}

function drawDensity(svg, data, stops, stop, term, zoom) {
  const own = stop.terms[term], below = -0.06;
  const aroundPeaks = stops.flatMap((each) => {
    const { peak, likelihood } = each.terms[term], width = (likelihood.end - likelihood.start) / 5;
    return [peak - width, peak + width];
  });
  const whole = [...intervals(stops, term), ...aroundPeaks, data.least_squares[term]];
  const axis = linear(zoom ? [own.posterior.start, own.posterior.end, own.mode] : whole);
  const pen = plot(svg, axis, linear([below, 1.04], 0.05));
  const points = ({ start, end, heights }) =>
    heights.map((height, i) => [start + ((end - start) * i) / (heights.length - 1), height / 1000]);
  pen.upright("axis", 0);
  pen.level("axis", 0);
  pen.shape("posterior", [[own.posterior.start, 0], ...points(own.posterior), [own.posterior.end, 0]]);
  pen.line("likelihood", points(own.likelihood));
  pen.line("prior", points(own.prior));
  pen.line("interval", [[own.lower, below], [own.upper, below]]);
  pen.cross([data.least_squares[term], 1]);
  for (const kind of ["mean", "mode"]) {
    pen.line(kind, [[own[kind], below], [own[kind], 1]]);
    pen[kind]([own[kind], below]);
  }
  const remark = `likelihood peaks at ${format(own.peak, 3)}`;
  if (axis.share(own.peak) < 0) pen.remark("start", `← ${remark}`);
  if (axis.share(own.peak) > 1) pen.remark("end", `${remark} →`);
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
