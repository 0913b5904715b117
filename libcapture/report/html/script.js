// Renders the JSON that capture-report-html.c embeds. Names are untrusted text, so they reach the page only
// through textContent, title and fillText.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const words = data.words;

function addElement(parent, tag, className = "", text = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.className = className;
  element.textContent = text;
  return element;
}

function addName(parent, event) {
  addElement(parent, "span", "swatch").style.background = event.color;
  parent.append(event.name);
  parent.title = [event.name, event.group, event.site].filter(Boolean).join("\n");
}

const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

// Number formatting

const TIME_UNITS = [
  [1, "ns"],
  [1e3, "µs"],
  [1e6, "ms"],
  [1e9, "s"],
];
const digits = (value, n) =>
  value.toLocaleString(undefined, { minimumFractionDigits: n, maximumFractionDigits: n });
const threeDigits = (value) => digits(value, value < 9.995 ? 2 : value < 99.95 ? 1 : 0);
const unitOf = (ns) => TIME_UNITS.find(([size]) => ns / size < 999.5) ?? TIME_UNITS[3];
const fill = (text, ...values) => text.replace(/%s/g, () => values.shift());

function formatDuration(ns) {
  const [size, name] = ns < 119.5e9 ? unitOf(ns) : ns < 119.5 * 60e9 ? [60e9, "min"] : [3600e9, "h"];
  return `${size === 1 ? digits(ns, 0) : threeDigits(ns / size)} ${name}`;
}

// Formats a time of magnitude `size`, with enough digits to distinguish times that are `step` apart.
function formatTime(ns, step, size = ns) {
  const [unit, name] = unitOf(size);
  return `${digits(ns / unit, clamp(Math.ceil(Math.log10(unit / Math.max(step, 1)) - 1e-9), 0, 9))} ${name}`;
}

function formatSi(value, unit) {
  let power = 0;
  for (; value >= 999.5 && power < 8; power++) value /= 1000;
  return `${threeDigits(value)} ${" kMGTPEZY"[power].trim()}${unit}`;
}

const count = (n) => (n < 1e6 ? digits(n, 0) : formatSi(n, ""));
const rate = (work, ns, unit) => (work === 0 ? "" : ns > 0 ? formatSi((work * 1e9) / ns, unit) : words.none);
const real = (value) =>
  value === null
    ? words.none
    : value !== 0 && Math.abs(Math.log10(Math.abs(value))) > 9
      ? value.toExponential(2)
      : value.toLocaleString(undefined, { maximumSignificantDigits: 6 });
const spread = (n, ...times) => times.map((ns) => (n > 0 ? formatDuration(ns) : "–"));

// The timeline

const OPEN = 1;
const GROUP_PX = 24;
const ROWS_PX = 32;
const MAX_ROWS_PX = 96;
const MIN_VIEW_NS = 10;
const MIN_TICK_PX = 100;

const canvas = byId("bars");
const scroller = byId("scroller");
const whole = { from: data.from, length: Math.max(data.to - data.from, MIN_VIEW_NS) };
const view = { ...whole };
const groups = new Map();
let bands = [];
let width = 1;
let hovered = null;

const xOf = (ns) => ((ns - view.from) / view.length) * width;
const timeOf = (x) => view.from + (x / width) * view.length;

function readRow({ bars, pauses }) {
  let start = 0;
  let reach = -Infinity;

  // Bars can overlap, so a search goes by `reach`, the latest end so far.
  return {
    pauses,
    bars: bars.map(([delta, length, flags = 0, n = 1, busy = length, longest = length, low, high]) => {
      start += delta;
      reach = Math.max(reach, start + length);
      return { start, end: start + length, reach, flags, n, busy, longest, low, high };
    }),
  };
}

function* barsBetween({ bars }, from, to) {
  let low = 0;
  for (let high = bars.length; low < high;) {
    const middle = (low + high) >> 1;
    if (bars[middle].reach < from) low = middle + 1;
    else high = middle;
  }
  for (; low < bars.length && bars[low].start <= to; low++) if (bars[low].end >= from) yield bars[low];
}

function describeLane({ kind, ...lane }) {
  if (kind === "counter") return [fill(words.values, real(lane.low), real(lane.high), real(lane.last))];
  if (kind === "instant") return [count(lane.count)];
  return [...spread(lane.count, lane.min, lane.mean, lane.max), count(lane.count)];
}

function addGroup(name) {
  const group = {
    lanes: [],
    open: true,
    element: addElement(byId("lanes"), "button", "group", name || words.noGroup),
  };

  group.element.onclick = () => {
    group.open = !group.open;
    layOut();
  };
  return group;
}

function addLanes() {
  for (const [event, start, duration, ...lines] of data.details)
    (data.events[event].details ??= []).push({ start, duration, lines });

  for (const lane of data.lanes) {
    lane.event = data.events[lane.event];
    lane.rows = lane.rows.map((row) => readRow(data.rows[row]));
    lane.height =
      8 +
      (lane.kind === "counter"
        ? lane.rows.length * ROWS_PX
        : clamp(lane.rows.length * 14, ROWS_PX, MAX_ROWS_PX));
    if (!groups.has(lane.event.group)) groups.set(lane.event.group, addGroup(lane.event.group));

    const group = groups.get(lane.event.group);
    lane.element = addElement(byId("lanes"), "div", "lane");
    lane.element.style.height = `${lane.height}px`;
    (group.lanes.at(-1) ?? group).element.after(lane.element);
    group.lanes.push(lane);

    addName(addElement(lane.element, "div", "name"), lane.event);
    const metrics = addElement(lane.element, "div", "metrics");
    for (const text of describeLane(lane)) addElement(metrics, "span", "", text);
  }
}

function sizeCanvas(element, height) {
  element.width = Math.round(width * devicePixelRatio);
  element.height = Math.round(height * devicePixelRatio);
  element.style.width = `${width}px`;
  element.style.height = `${height}px`;
  element.getContext("2d").scale(devicePixelRatio, devicePixelRatio);
}

function layOut() {
  const query = byId("find").value.toLowerCase();
  let top = 0;

  bands = [];
  for (const group of groups.values()) {
    const found = group.lanes.filter(({ event }) =>
      `${event.group} ${event.name}`.toLowerCase().includes(query),
    );

    group.element.hidden = found.length === 0;
    group.element.setAttribute("aria-expanded", group.open);
    for (const lane of group.lanes) lane.element.hidden = !group.open || !found.includes(lane);
    for (const lane of [group, ...group.lanes].filter(({ element }) => !element.hidden)) {
      bands.push({ top, height: lane.height ?? GROUP_PX, lane: lane === group ? null : lane });
      top += bands.at(-1).height;
    }
  }

  // Otherwise its previous height would keep the scroll area from shrinking.
  canvas.style.height = "0";
  width = Math.max(byId("track").clientWidth, 1);
  byId("ruler").style.width = `${width}px`;
  sizeCanvas(canvas, scroller.clientHeight);
  drawOverview();
  draw();
}

function drawOverview() {
  const element = byId("overview").firstChild;
  const context = element.getContext("2d");
  const changes = new Float64Array(width + 1);
  const columnOf = (ns) => clamp(Math.floor(((ns - whole.from) / whole.length) * width), 0, width - 1);
  let level = 0;

  for (const lane of data.lanes.filter(({ kind }) => kind === "span"))
    for (const bar of lane.rows.flatMap((row) => row.bars)) {
      const [first, after] = [columnOf(bar.start), columnOf(bar.end) + 1];
      changes[first] += bar.busy / (after - first);
      changes[after] -= bar.busy / (after - first);
    }

  const load = changes.map((change) => (level += change));
  const peak = Math.max(...load, 1e-9);
  sizeCanvas(element, 42);
  context.fillStyle = "#8fa3bd99";
  load.forEach((busy, x) => context.fillRect(x, 42, 1, (-36 * busy) / peak));
}

// Returns the tick positions.
function drawRuler() {
  const least = Math.max((view.length / width) * MIN_TICK_PX, 1);
  const step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(least))).find((n) => n >= least);
  // Far into the trace, ticks count from an origin so that their labels stay short.
  const coarse = 10 ** Math.ceil(Math.log10(step * 10));
  const origin = view.from > step * 1000 ? Math.floor(view.from / coarse) * coarse : 0;
  const ticks = [];

  byId("origin").textContent = origin > 0 ? `${formatTime(origin, coarse)} +` : "";
  byId("ruler").replaceChildren();
  for (let i = Math.ceil(view.from / step); xOf(i * step) < width && ticks.length < width; i++) {
    ticks.push(Math.round(xOf(i * step)));
    if (ticks.at(-1) < width - 50)
      addElement(byId("ruler"), "span", "", formatTime(i * step - origin, step, timeOf(width) - origin)).style.left =
        `${ticks.at(-1)}px`;
  }
  return ticks;
}

function getRowBox(band, index) {
  const { rows, kind } = band.lane;
  const pitch = Math.min((band.height - 8) / rows.length, kind === "counter" ? Infinity : 24);
  const top = band.top - scroller.scrollTop + (band.height - pitch * rows.length) / 2 + index * pitch;
  return { y: Math.round(top), height: Math.round(pitch) - (pitch < 10 ? 1 : 2) };
}

function drawCounter(context, lane, bar, left, right, { y, height }) {
  const low = Math.min(lane.low ?? 0, 0);
  const filled = clamp(((bar.high ?? low) - low) / (lane.high - low) || 0, 0, 1) * (height - 1) + 1;

  context.fillRect(left, y + height - filled, right - left, 1);
  context.globalAlpha = 0.5;
  context.fillRect(left, y + height - filled, right - left, filled);
  context.globalAlpha = 1;
}

function drawMark(context, x, { y, height }) {
  context.beginPath();
  for (const [dx, dy] of [
    [0, -6],
    [4, 0],
    [0, 6],
    [-4, 0],
  ])
    context.lineTo(x + dx, y + height / 2 + dy);
  context.fill();
}

function drawSpan(context, bar, left, right, { y, height }, theme) {
  const wide = right - left > 5 && bar.n === 1;

  if (bar.n > 1 && right - left > 2)
    context.globalAlpha = clamp(0.45 + bar.busy / (bar.end - bar.start), 0, 1);
  context.beginPath();
  context.roundRect(left, y, right - left - wide, height, wide ? (bar.flags & OPEN ? [3, 0, 0, 3] : 3) : 0);
  context.fill();
  context.globalAlpha = 1;
  context.strokeStyle = theme("--text");
  if (bar === hovered) context.stroke();

  const x = Math.max(left, 0) + 4;
  if (wide && right - x > 48 && height >= 11) {
    context.fillStyle = "#1c1c1c";
    context.fillText(
      bar.flags & OPEN ? words.open : formatDuration(bar.longest),
      x,
      y + height / 2 + 1,
      right - x - 3,
    );
  }
}

// A late frame has a wedge as well as its red fill, so that colour is not the only cue.
function drawWedge(context, x, { y }, theme) {
  context.fillStyle = theme("--text");
  context.beginPath();
  context.moveTo(x, y + 3);
  context.lineTo(x - 4, y - 4);
  context.lineTo(x + 4, y - 4);
  context.fill();
}

function drawRow(context, lane, row, box, theme) {
  const edge = (ns) => Math.round(clamp(xOf(ns), -8, width + 8));

  for (const bar of barsBetween(row, view.from, view.from + view.length)) {
    const left = Math.min(edge(bar.start), width - 1);
    const right = Math.max(edge(bar.end), left + 1);

    context.fillStyle = lane.kind !== "frame" ? lane.event.color : isLate(lane, bar) ? "#f66151" : "#deddda";
    if (lane.kind === "counter") drawCounter(context, lane, bar, left, right, box);
    else if (lane.kind === "instant" && right - left < 4) drawMark(context, left, box);
    else drawSpan(context, bar, left, right, box, theme);
    if (isLate(lane, bar)) drawWedge(context, (left + right) / 2, box, theme);
  }

  context.fillStyle = theme("--background");
  for (const [from, to] of row.pauses)
    context.fillRect(edge(from), box.y + 1, edge(to) - edge(from), box.height - 2);
}

const isLate = (lane, bar) => lane.kind === "frame" && lane.budget > 0 && bar.longest > lane.budget;

function draw() {
  const context = canvas.getContext("2d");
  const style = getComputedStyle(document.body);
  const colors = {};
  const theme = (name) => (colors[name] ??= style.getPropertyValue(name));
  const height = scroller.clientHeight;

  byId("shown").style.left = `${((view.from - whole.from) / whole.length) * width}px`;
  byId("shown").style.width = `${(view.length / whole.length) * width}px`;
  context.clearRect(0, 0, width, height);
  context.font = `11px ${style.fontFamily}`;
  context.textBaseline = "middle";
  context.fillStyle = theme("--line");
  for (const x of drawRuler()) context.fillRect(x, 0, 1, height);

  for (const band of bands) {
    const y = band.top - scroller.scrollTop;
    if (y > height || y + band.height < 0) continue;

    context.fillStyle = theme(band.lane ? "--line" : "--band");
    context.fillRect(0, y + band.height, width, band.lane ? -1 : -band.height);
    band.lane?.rows.forEach((row, i) => drawRow(context, band.lane, row, getRowBox(band, i), theme));
  }
}

// Pointing, zooming and panning

function setViewRange(from, length) {
  view.length = clamp(length, MIN_VIEW_NS, whole.length);
  view.from = clamp(from, whole.from, whole.from + whole.length - view.length);
  hovered = null;
  byId("tooltip").hidden = true;
  draw();
}

function zoom(factor, x = width / 2) {
  const length = clamp(view.length / factor, MIN_VIEW_NS, whole.length);
  setViewRange(timeOf(x) - (x / width) * length, length);
}

const pan = (px) => setViewRange(timeOf(px), view.length);

// The bar under the pointer or, failing that, the longest within a few pixels.
function pickBar({ offsetX: x, offsetY: y }) {
  const band = bands.findLast(({ top }) => top <= y + scroller.scrollTop);
  const row = band?.lane?.rows.findLast((_, i) => i === 0 || getRowBox(band, i).y <= y);

  for (const slack of row ? [0.5, 4] : []) {
    const near = [...barsBetween(row, timeOf(x - slack), timeOf(x + slack))];
    if (near.length > 0)
      return { lane: band.lane, bar: near.reduce((a, b) => (b.longest > a.longest ? b : a)) };
  }
  return null;
}

// The DATA and attributes of a bar's longest span. Spans with equal times are assigned in the order of their rows.
function listDetails(lane, bar) {
  if (bar.n > 1 && lane.kind === "instant") return [];

  const matches = (lane.event.details ?? []).filter(
    ({ start, duration }) => duration === bar.longest && start >= bar.start && start + duration <= bar.end,
  );
  const equalBars = lane.rows.flatMap((row) =>
    [...barsBetween(row, bar.start, bar.start)].filter(({ start, end }) => start === bar.start && end === bar.end),
  );
  return matches[equalBars.indexOf(bar)]?.lines ?? [];
}

function describeBar({ lane, bar }) {
  const figure =
    lane.kind === "counter"
      ? [...new Set([bar.low, bar.high])].map(real).join(" … ")
      : lane.kind === "instant" || bar.n > 1
        ? ""
        : formatDuration(bar.longest);

  return [
    `${lane.event.name}  ${figure}`.trimEnd(),
    [fill(words.at, formatTime(bar.start, view.length / width)), lane.event.group, lane.event.site]
      .filter(Boolean)
      .join(" · "),
    bar.n > 1 && fill(words.merged, count(bar.n), formatDuration(bar.end - bar.start)),
    bar.n > 1 && ["span", "frame"].includes(lane.kind) && fill(words.longest, formatDuration(bar.longest)),
    ...listDetails(lane, bar),
    lane.kind === "span" && bar.flags & OPEN && words.open,
    isLate(lane, bar) && fill(words.late, formatDuration(lane.budget)),
  ].filter(Boolean);
}

function showTooltip(found, { clientX, clientY }) {
  const tooltip = byId("tooltip");

  tooltip.hidden = !found;
  if (found) {
    tooltip.replaceChildren();
    for (const line of describeBar(found)) addElement(tooltip, "div", "", line);
    const x = clamp(clientX + 12, 0, innerWidth - tooltip.offsetWidth - 4);
    const y = clamp(clientY + 16, 0, innerHeight - tooltip.offsetHeight - 4);
    tooltip.style.translate = `${x}px ${y}px`;
  }
  if (hovered !== (hovered = found?.bar ?? null)) draw();
}

const point = (event) => showTooltip(event.type === "pointerleave" ? null : pickBar(event), event);

let cursor = { row: null, bar: null };

// Keyboard navigation: moves the tooltip to the next bar of the row, or to the nearest bar of the next row.
function stepToBar(right, down) {
  const places = bands.flatMap((band) => (band.lane?.rows ?? []).map((row, index) => ({ band, row, index })));
  const at = places.findIndex(({ row }) => row === cursor.row);
  const place = places[at < 0 ? 0 : clamp(at + down, 0, places.length - 1)];
  if (!place) return;

  const bars = [...barsBetween(place.row, whole.from, whole.from + whole.length)];
  const own = bars.indexOf(cursor.bar);
  const later = bars.findIndex(({ end }) => end >= (cursor.bar?.start ?? view.from));
  const bar = own >= 0 ? bars[clamp(own + right, 0, bars.length - 1)] : bars.at(later);
  cursor = { row: place.row, bar: bar ?? cursor.bar };
  if (!bar) return;

  const { y, height } = getRowBox(place.band, place.index);
  scroller.scrollTop += y - clamp(y, 0, scroller.clientHeight - height);
  if (xOf(bar.end) < 0 || xOf(bar.start) > width) setViewRange(bar.start - view.length / 2, view.length);

  const { left, top } = canvas.getBoundingClientRect();
  const clientX = left + clamp(xOf(bar.start), 0, width);
  const clientY = top + getRowBox(place.band, place.index).y + height;
  showTooltip({ lane: place.band.lane, bar }, { clientX, clientY });
}

function onDrag(element, move, hover) {
  let lastX = 0;

  element.onpointerdown = (event) => {
    element.setPointerCapture(event.pointerId);
    lastX = event.clientX;
    move(event, 0);
  };
  element.onpointermove = (event) => {
    if (element.hasPointerCapture(event.pointerId)) move(event, event.clientX - lastX);
    else hover?.(event);
    lastX = event.clientX;
  };
}

function onWheel(event) {
  const scale = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;

  if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY))
    pan((event.deltaX || event.deltaY) * scale);
  else if (event.ctrlKey || event.metaKey || event.currentTarget !== canvas)
    zoom(2 ** ((-event.deltaY * scale) / 240), event.clientX - canvas.getBoundingClientRect().left);
  else return;
  event.preventDefault();
}

function addListeners() {
  const fit = () => setViewRange(whole.from, whole.length);
  const keys = {
    "+": () => zoom(2),
    "=": () => zoom(2),
    "-": () => zoom(0.5),
    0: fit,
    ArrowLeft: () => pan(-width / 8),
    ArrowRight: () => pan(width / 8),
  };

  onDrag(canvas, (_, dx) => pan(-dx), point);
  onDrag(byId("overview"), (event) =>
    setViewRange(whole.from + (event.offsetX / width) * whole.length - view.length / 2, view.length),
  );
  canvas.onpointerleave = point;
  canvas.ondblclick = (event) => {
    const bar = pickBar(event)?.bar;
    if (bar?.end > bar?.start) setViewRange(bar.start - (bar.end - bar.start) / 10, (bar.end - bar.start) * 1.2);
    else zoom(2, event.offsetX);
  };
  for (const element of [canvas, byId("ruler")])
    element.addEventListener("wheel", onWheel, { passive: false });
  scroller.onkeydown = (event) => {
    const way = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    if (!way || !event.ctrlKey) return;
    event.preventDefault();
    stepToBar(...way);
  };
  document.onkeydown = (event) => {
    if (event.target !== byId("find") && !event.ctrlKey && !event.metaKey && !event.altKey)
      keys[event.key]?.();
  };
  byId("zoom-in").onclick = keys["+"];
  byId("zoom-out").onclick = keys["-"];
  byId("zoom-fit").onclick = fit;
  byId("find").oninput = window.onresize = layOut;
  scroller.onscroll = matchMedia("(prefers-color-scheme: dark)").onchange = draw;
}

// The call tree. A row exists only while its parent is open.

const MAX_INDENT = 24;
const FIRST_ROWS = 40;

function readTree() {
  const roots = [];
  const nodes = [];

  for (const fields of data.nodes) {
    const [above, label, nChildren, time, self, n, min, mean, max, p99, flops, bytes, lost, samples] = fields;
    const parent = nodes[above];
    const node = { label, nChildren, time, self, n, min, mean, max, p99, flops, bytes, lost, children: [] };

    node.samples = samples;
    node.canOpen = nChildren > 0 || lost > 0;
    node.depth = parent ? parent.depth + 1 : 0;
    node.root = parent?.root ?? node;
    (parent?.children ?? roots).push(node);
    nodes.push(node);
  }
  return roots;
}

function makeRow(depth, className) {
  const row = document.createElement("tr");

  row.className = className;
  row.depth = depth;
  addElement(row, "td").style.paddingLeft = `${12 + 18 * Math.min(depth, MAX_INDENT)}px`;
  return row;
}

function makeNodeRow(node) {
  const row = (node.row = makeRow(node.depth, node.depth === 0 ? "thread" : ""));
  const name = addElement(row.firstChild, ...(node.canOpen ? ["button"] : ["span", "leaf"]));
  const share = addElement(row, "td");
  let metrics = [formatDuration(node.time)];

  if (node.depth === 0) name.textContent = name.title = node.label;
  else {
    const percent = node.root.time > 0 ? (100 * node.time) / node.root.time : null;

    addName(name, data.events[node.label]);
    addElement(addElement(share, "div", "share"), "div").style.width = `${percent ?? 0}%`;
    share.append(percent === null ? words.none : `${digits(percent, percent < 9.95 ? 1 : 0)} %`);
    metrics = [
      ...metrics,
      formatDuration(node.self),
      count(node.n),
      ...spread(node.n, node.min, node.mean, node.max, node.p99),
      rate(node.flops, node.self, "FLOP/s"),
      rate(node.bytes, node.self, "B/s"),
    ];
    if (node.samples !== undefined) metrics = [`~${metrics[0]}`, `~${metrics[1]}`, count(node.samples)];
  }
  for (let i = 0; i < 9; i++) addElement(row, "td", "", metrics[i] ?? "");

  if (node.canOpen) {
    name.setAttribute("aria-expanded", false);
    row.onclick = () => toggle(node);
  }
  return row;
}

function makeLostTimeRow(node) {
  const row = makeRow(node.depth + 1, "omitted");

  addElement(row.firstChild, "span", "leaf", words.lostTime);
  addElement(row, "td");
  addElement(row, "td", "", formatDuration(node.lost));
  addElement(row, "td").colSpan = 8;
  return row;
}

function toggle(node) {
  const button = node.row.querySelector("button");
  const opens = button.getAttribute("aria-expanded") === "false";
  const rows = new DocumentFragment();

  button.setAttribute("aria-expanded", opens);
  while (node.row.nextSibling?.depth > node.depth) node.row.nextSibling.remove();
  if (!opens) return;

  for (const child of node.children) rows.append(makeNodeRow(child));
  if (node.nChildren > node.children.length) {
    const cell = rows.appendChild(makeRow(node.depth + 1, "omitted")).firstChild;
    addElement(cell, "span", "leaf", fill(words.omitted, count(node.nChildren - node.children.length)));
    cell.colSpan = 11;
  }
  if (node.lost > 0) rows.append(makeLostTimeRow(node));
  node.row.after(rows);
}

// Expands the tree breadth first, up to about two screens of rows.
function addTree() {
  const waiting = readTree();
  const topNodes = waiting.flatMap((root) => root.children);

  // Sampled functions have no per-call metrics, and their deep stacks need the width.
  if (topNodes.length > 0 && topNodes.every((node) => node.samples !== undefined))
    byId("tree").parentNode.className = "only-samples";

  for (const root of waiting) byId("tree").append(makeNodeRow(root));
  for (const node of waiting)
    if (
      node.canOpen &&
      (node === waiting[0] || byId("tree").rows.length + node.children.length <= FIRST_ROWS)
    ) {
      toggle(node);
      for (const child of node.children) waiting.push(child);
    }
}

for (const element of document.querySelectorAll("[data-word]"))
  element.textContent = words[element.dataset.word];
for (const element of document.querySelectorAll("[data-hint]")) element.title = words[element.dataset.hint];
byId("find").placeholder = words.find;
byId("title").textContent = document.title = data.title;
byId("summary").textContent = data.summary;
for (const note of data.notes) addElement(byId("notes"), "li", "", note);
addLanes();
addTree();
addListeners();
layOut();
