// Axes, and the pens that draw within them. Lengths are in the units of a view's viewBox.

const AREA = { left: 66, top: 8, size: 284 };
const LETTER_WIDTH = 9;

function format(value, digits = 4) {
  const rounded = Number(value.toPrecision(digits));
  const plain = rounded === 0 || (Math.abs(rounded) >= 1e-3 && Math.abs(rounded) < 1e5);
  return plain ? String(rounded) : rounded.toExponential();
}

function add(parent, tag, attributes = {}, text = "") {
  const element = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

// An axis has ticks, and a function from a value to its share of the way along.
function linear(values, margin = 0.08, length = AREA.size) {
  const pad = margin * (Math.max(...values) - Math.min(...values)) || 1;
  const low = Math.min(...values) - pad, high = Math.max(...values) + pad;
  const power = 10 ** Math.floor(Math.log10((high - low) / 5));
  let ticks;
  for (const step of [1, 2, 5, 10, 20].map((k) => k * power)) {
    ticks = [];
    for (let k = Math.ceil(low / step); k * step <= high; k++) ticks.push(k * step);
    const letters = Math.max(4, ...ticks.map((tick) => format(tick, 10).length));
    if ((length * step) / (high - low) >= (letters + 1) * LETTER_WIDTH) break;
  }
  return { ticks, share: (value) => (value - low) / (high - low) };
}

// It falls from left to right, as lambda does in every figure.
function logarithmic(values) {
  const low = Math.log10(values[0]), high = Math.log10(values.at(-1));
  const ticks = [];
  for (let k = Math.floor(low); k <= high; k += Math.ceil((high - low) / 5)) {
    ticks.push(...(high - low < 2.5 ? [1, 3] : [1]).map((lead) => lead * 10 ** k));
  }
  const share = (value) => 0.97 - (0.94 * (Math.log10(value) - low)) / (high - low);
  return { ticks: ticks.filter((tick) => share(tick) >= 0 && share(tick) <= 1), share };
}

// Empties a view, draws its axes down to the foot of its viewBox, and returns the pens for them.
function plot(svg, xAxis, yAxis) {
  const { left, top, size } = AREA, bottom = svg.viewBox.baseVal.height - 28, height = bottom - top;
  svg.replaceChildren();
  add(svg, "path", { class: "axis", d: `M${left} ${top}v${height}h${size}` });
  for (const tick of xAxis.ticks) {
    const x = left + size * xAxis.share(tick);
    add(svg, "path", { class: "axis", d: `M${x} ${bottom}v4` });
    add(svg, "text", { x, y: bottom + 20 }, format(tick, 10));
  }
  for (const tick of yAxis.ticks) {
    const y = bottom - height * yAxis.share(tick);
    add(svg, "path", { class: "axis", d: `M${left} ${y}h-4` });
    add(svg, "text", { class: "left", x: left - 7, y: y + 5 }, format(tick, 10));
  }
  return pens(svg, { ...AREA, height }, xAxis, yAxis);
}

// What these pens draw is clipped to the area.
function pens(svg, { left, top, size, height = size }, xAxis, yAxis, name = "area") {
  const inner = add(svg, "svg", { class: name, x: left, y: top, width: size, height });
  const x = (value) => size * xAxis.share(value), y = (value) => height * (1 - yAxis.share(value));
  const path = (kind, d) => add(inner, "path", { class: kind, d });
  const through = (points) => "M" + points.map(([u, v]) => `${x(u)} ${y(v)}`).join("L");
  const at = (point, kind, d) => path(kind, d).setAttribute("transform", `translate(${x(point[0])} ${y(point[1])})`);
  const circle = (r) => `M${-r} 0a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;
  return {
    frame: (kind) => path(kind, `M0 0h${size}v${height}H0Z`),
    line: (kind, points) => path(kind, through(points)),
    shape: (kind, points) => path(kind, through(points) + "Z"),
    upright: (kind, value) => path(kind, `M${x(value)} 0v${height}`),
    level: (kind, value) => path(kind, `M0 ${y(value)}h${size}`),
    cross: (point) => at(point, "cross", "M-6 0h12M0 -6v12"),
    mean: (point, r = 7) => at(point, "mark mean", `M${-r} 0L0 ${-r}L${r} 0L0 ${r}Z`),
    mode: (point) => at(point, "mark mode", circle(5.5)),
    ring: (point) => at(point, "mark mode ring", circle(8)),
    remark: (side, text) => add(inner, "text", { class: `remark ${side}`, x: { start: 5, middle: size / 2, end: size - 5 }[side], y: 14 }, text),
  };
}
