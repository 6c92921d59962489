// Children and attributes are only ever set as text, so nothing from a results file can become markup.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.assign(node.style, value);
    else if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== null) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) node.append(child);
  return node;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// A table that is too wide becomes a card for each row, so that no number is cut. Each cell carries its title.
function table([header, ...rows], className = "") {
  const isText = (cell) => typeof cell === "string" && cell.length > 24;
  const cell = (content, column) =>
    html("td", { "data-title": header[column], class: isText(content) ? "text" : null }, html("span", {}, content));
  const head = html(
    "thead",
    {},
    html(
      "tr",
      {},
      header.map((title) => html("th", { scope: "col" }, title)),
    ),
  );
  const body = html(
    "tbody",
    {},
    rows.map((row) => html("tr", {}, row.map(cell))),
  );
  const holder = html("div", { class: `table ${className}` }, html("table", {}, head, body));
  new ResizeObserver(() => requestAnimationFrame(() => fit(holder))).observe(holder);
  return holder;
}

function fit(holder) {
  holder.classList.remove("cards");
  holder.classList.toggle("cards", holder.scrollWidth > holder.clientWidth);
}

const options = (names) => names.map((name) => html("option", { value: name }, name));
const controls = (named) =>
  html(
    "div",
    { class: "controls" },
    Object.entries(named).map(([label, control]) => html("label", {}, label, control)),
  );
const note = (...text) => html("p", { class: "note" }, text);
const key = (entries) =>
  html(
    "p",
    { class: "key" },
    entries.filter(Boolean).map(([sample, text]) => html("span", {}, sample, text)),
  );
const sample = (...shapes) => svg("svg", { width: 22, height: 12, viewBox: "-11 -6 22 12" }, shapes);

const count = (number) => number.toLocaleString("en");
const counted = (number, thing) => `${count(number)} ${thing}${number === 1 ? "" : "s"}`;
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const lifted = (colour) => `color-mix(in srgb, ${colour}, white var(--lift))`; // lighter on a dark page
const percent = (share) => `${100 * Math.min(Math.max(share, 0), 1)}%`;
const score = (value) =>
  value == null
    ? "–"
    : value
        .toFixed(3)
        .replace(/^-(?=0\.000)/, "")
        .replace("-", "−");
const withError = (value, error) => [score(value), error != null && html("small", {}, ` ±\u00a0${score(error)}`)];

async function unpack(script) {
  const bytes = Uint8Array.from(atob(script.textContent), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}
