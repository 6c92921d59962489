const TRUTH = { stroke: "var(--ink)", "stroke-width": 1.6 };
const ANSWER = { stroke: "var(--vermilion)", "stroke-width": 1.8, "stroke-dasharray": "7 4" };
const FOLLOW_UPS = {
  best: ["best next", { d: "M0 -7 L7 6 H-7 Z", fill: "var(--paper)", stroke: "var(--ink)" }],
  answer: ["proposed next", { d: "M0 -3 L4 4 H-4 Z", fill: "var(--vermilion)" }],
};
const MARKERS = {
  o: "M-4.5 0 a4.5 4.5 0 1 0 9 0 a4.5 4.5 0 1 0 -9 0",
  s: "M-4 -4 h8 v8 h-8 Z",
  D: "M0 -5.5 L5.5 0 L0 5.5 L-5.5 0 Z",
  "^": "M0 -5.5 L5 4 H-5 Z",
  v: "M0 5.5 L5 -4 H-5 Z",
  P: "M-2 -5 h4 v3 h3 v4 h-3 v3 h-4 v-3 h-3 v-4 h3 Z",
};
const GAP = -9999;

const lineSample = (look) => sample(svg("path", { d: "M-11 0 H11", ...look }));

// A chart is drawn again at each width, so that its lettering keeps its size on a phone.
// `draw` gets functions from thousandths of each axis to pixels, and gives what is clipped and what is not.
function chart(x, y, description, draw, rightMargin = 14) {
  const holder = html("div", { class: "chart", role: "img", "aria-label": description });
  new ResizeObserver(() => {
    const { clientWidth: width, clientHeight: height } = holder;
    if (!width) return;
    const [left, right, top, bottom] = [56, width - rightMargin, 10, height - 44];
    const across = (place) => left + ((right - left) * place) / 1000;
    const up = (place) => bottom + ((top - bottom) * place) / 1000;
    const [clipped, free] = draw(across, up);
    const area = { x: left, y: top, width: right - left, height: bottom - top };
    const content = [
      x.ticks.map(([at, text]) => [
        svg("path", { class: "grid", d: `M${across(at)} ${top} V${bottom}` }),
        svg("text", { x: across(at), y: bottom + 17, "text-anchor": "middle" }, text),
      ]),
      y.ticks.map(([at, text]) => [
        svg("path", { class: "grid", d: `M${left} ${up(at)} H${right}` }),
        svg("text", { x: left - 6, y: up(at) + 4, "text-anchor": "end" }, text),
      ]),
      svg("path", { d: `M${left} ${top} V${bottom} H${right}`, fill: "none", stroke: "var(--muted)" }),
      svg("text", { class: "label", x: across(500), y: height - 6 }, x.label),
      svg("text", { class: "label", transform: `translate(12 ${up(500)}) rotate(-90)` }, y.label),
      svg("svg", { ...area, viewBox: Object.values(area).join(" "), fill: "none" }, clipped),
      free,
    ];
    holder.replaceChildren(svg("svg", { width, height }, content));
  }).observe(holder);
  return holder;
}

function path(xs, ys, across, up) {
  const drawn = (i) => i >= 0 && xs[i] !== GAP && ys[i] !== GAP;
  return xs.map((x, i) => (drawn(i) ? `${drawn(i - 1) ? "L" : "M"}${across(x)} ${up(ys[i])}` : "")).join("");
}

function errorChart(agents, widths) {
  const place = (width) => (1000 * Math.log(width / widths[0])) / Math.log(widths.at(-1) / widths[0]);
  const x = { label: "error, in scoring widths", ticks: [0.1, 0.3, 1, 3, 10, 30].map((z) => [place(z), `${z}`]) };
  const y = { label: "episodes within it", ticks: [0, 25, 50, 75, 100].map((share) => [9.9 * share, `${share}%`]) };
  const curves = (across, up) =>
    agents.map(({ within, look }) =>
      svg("path", {
        d: path(
          widths.map(place),
          within.map((share) => 990 * share),
          across,
          up,
        ),
        ...look,
      }),
    );
  return [
    chart(x, y, "The share of episodes within each error", (across, up) => [curves(across, up)]),
    key(agents.map(({ name, look }) => [lineSample(look), name])),
  ];
}

function histogram({ histogram: counts, name, look }, highest) {
  const total = sum(counts);
  const bars = counts.map((number, bin) => {
    const style = { height: percent(number / total / highest), minHeight: number ? "1px" : 0, background: look.stroke };
    const range = [bin, bin + 1].map((edge) => (edge / counts.length).toFixed(2)).join(" to ");
    return html("i", { style, title: `${range}: ${count(number)}` });
  });
  return [html("span", {}, name), html("div", { class: "bins" }, bars)];
}

// The reward, then what better inference would have added, then what better readings would have.
function ladderBar({ reward, reward_se: error, achievable, reference, rung }) {
  const span = (name, from, to) =>
    to > from && html("i", { class: name, style: { left: percent(from), right: percent(1 - to) } });
  const split = achievable != null && reference != null;
  return html(
    "div",
    { class: "bar" },
    span(rung ? "rung" : "earned", 0, reward),
    split && span("inference", reward, achievable),
    split && span("readings", Math.max(reward, achievable), reference),
    span("whisker", reward - error, reward + error),
    reference != null && html("i", { class: "reference", style: { left: percent(reference) } }),
  );
}

function sceneChart({ x, y, shade, marks, looks, numbers, curves, followUps, bars, isState }, { shades, themed }) {
  const paint = (colour) => (colour in themed ? `var(--${themed[colour]})` : lifted(colour));
  const summed = (steps, total = 0) => steps.map((step) => (total += step));
  const several = curves.length > 1;
  const answerLook = several ? { ...ANSWER, "stroke-dasharray": "5 7" } : ANSWER;
  const truthLook = (colour) => (several ? { ...TRUTH, stroke: paint(colour) } : TRUTH);
  const marker = (fill, shape, place = {}) =>
    svg("path", { class: "mark", d: MARKERS[shape], fill: paint(fill), stroke: "var(--paper)", ...place });
  const draw = (across, up) => {
    const at = (px, py) => ({ transform: `translate(${px} ${py})` });
    const line = (grid, steps, look) =>
      steps && svg("path", { d: path(summed(grid), summed(steps), across, up), ...look });
    const bar = ([px, py, , , fill], [width, foot]) =>
      svg("path", {
        class: "mark",
        d: `M${across(px - width / 2)} ${up(foot)} V${up(py)} H${across(px + width / 2)} V${up(foot)}`,
        fill: paint(fill),
      });
    const whisker = ([px, , low, high, colour], cap = bars ? 0 : 4) => {
      const d = `M${across(px) - cap} ${up(low)} h${2 * cap} h${-cap} V${up(high)} h${-cap} h${2 * cap}`;
      return svg("path", { d, stroke: bars ? "var(--muted)" : paint(colour), "stroke-width": 1.3 });
    };
    const clipped = [
      bars && marks.map((mark) => bar(mark, bars)),
      curves.map(([stroke, grid, , , link]) => line(grid, link, { stroke: paint(stroke), opacity: 0.6 })),
      curves.map(([colour, grid, truth]) => line(grid, truth, { class: "truth", ...truthLook(colour) })),
      curves.map(([, grid, , answer]) => line(grid, answer, { class: "answer", ...answerLook })),
      !isState && marks.map((mark) => whisker(mark)),
    ];
    const free = [
      Object.entries(FOLLOW_UPS).map(
        ([whose, [, look]]) =>
          whose in followUps && svg("path", { ...look, ...at(across(followUps[whose]), up(0) - 8) }),
      ),
      !bars && marks.map(([px, py, , , colour, shape]) => marker(colour, shape, at(across(px), up(py)))),
      numbers.map(([px, py, text, side, rise]) => {
        const place = { x: across(px) + 7 * side, y: up(py) + 4 - 10 * rise };
        return svg("text", { class: "number", ...place, "text-anchor": side > 0 ? "start" : "end" }, text);
      }),
    ];
    return [clipped, free];
  };
  // With several curves, the key shows a piece of each.
  const colours = [...new Set(curves.map(([colour]) => colour))];
  const pieces = colours.map((colour, n) => {
    const d = `M${-11 + (22 * n) / colours.length} 0 h${22 / colours.length}`;
    return svg("path", { class: "truth", d, ...truthLook(colour), "stroke-width": several ? 2.5 : 1.6 });
  });
  const plot = chart(x, isState ? { ...y, label: "" } : y, `${y.label} against ${x.label}`, draw);
  plot.classList.toggle("state", isState);
  return html(
    "figure",
    {},
    isState && html("figcaption", {}, y.label),
    plot,
    key([
      ...looks.map(([colour, shape, name]) => [sample(marker(colour, shape)), name || "reading ± 1 sd"]),
      curves.some(([, , truth]) => truth?.length) && [
        sample(pieces),
        several ? "truth, in its readings' colour" : "truth",
      ],
      curves.some(([, , , answer]) => answer?.length) && [lineSample({ class: "answer", ...answerLook }), "answer"],
      ...Object.keys(followUps).map((whose) => [sample(svg("path", FOLLOW_UPS[whose][1])), FOLLOW_UPS[whose][0]]),
    ]),
    shade && colourBar(shade, shades),
  );
}

function colourBar({ label, ticks }, shades) {
  const style = { background: `linear-gradient(to right, ${shades.map(lifted).join()})` };
  return html("div", { class: "shades" }, html("span", {}, label), ruler(ticks, { style }));
}

const ruler = (ticks, attributes = {}) =>
  html(
    "div",
    { class: "ruler", ...attributes },
    ticks.map(([at, text]) => html("span", { style: { left: percent(at / 1000) } }, text)),
  );
