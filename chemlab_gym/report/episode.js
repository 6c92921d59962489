const PAGE = 100;
const ORDERS = {
  "by task": () => 0,
  "worst first": (a, b) => a.reward - b.reward,
  "best first": (a, b) => b.reward - a.reward,
  "worst inference first": (a, b) => (b.achievable ?? 0) - b.reward - ((a.achievable ?? 0) - a.reward),
};

function episodeView(episode, heading, shades) {
  const turn = ([role, text], number) => {
    const words = html("pre", {}, text);
    const isLong = text.length > (number ? 4000 : 600);
    return html(
      "div",
      { class: ["user", "tool", "system"].includes(role) ? "turn" : "turn agent" },
      html("b", {}, role),
      isLong ? html("details", {}, html("summary", {}, `${text.split("\n", 1)[0].slice(0, 80)} …`), words) : words,
    );
  };
  const tables = ["points", "answer", "readings", "given"].filter((name) => episode[name]?.length > 1);
  return [
    html("h3", {}, heading),
    episode.error && html("p", { class: "error" }, `No valid answer: ${episode.error}`),
    episode.notice && note(episode.notice),
    episode.scenes?.map((scene) => sceneChart(scene, shades)),
    html("div", { class: "tables" }, tables.map((name) => table(episode[name], name === "points" ? "totalled" : ""))),
    episode.raw && html("pre", {}, episode.raw),
    episode.transcript.length > 0 && [html("h3", {}, "Transcript"), episode.transcript.map(turn)],
  ];
}

// Gives the element, and a function that turns it to one agent of one section.
function explorer({ sections, shades }) {
  const bundles = document.querySelectorAll("script.bundle");
  const options = (names) => names.map((name) => html("option", {}, name));
  const family = html("select", { id: "family", onchange: () => choose(family.selectedIndex) });
  const agent = html("select", { id: "agent", onchange: list });
  const order = html("select", { id: "order", onchange: list }, options(Object.keys(ORDERS)));
  const search = html("input", { id: "search", type: "search", size: 8, oninput: list });
  const [rows, view, coverage] = [html("div", { id: "episodes" }), html("article", { id: "episode" }), note()];
  let current;

  function choose(section, name = agent.value) {
    const names = sections[section].agents.map((each) => each.name);
    family.selectedIndex = section;
    agent.replaceChildren(...options(names));
    agent.selectedIndex = names.includes(name) ? names.indexOf(name) : firstOfInterest(sections[section].agents);
    list();
  }

  function list() {
    const chosen = sections[family.selectedIndex].agents[agent.selectedIndex];
    const entries = chosen.list
      .map(([task, reward, achievable, bundle, place]) => ({ task, reward, achievable, bundle, place }))
      .filter(({ task }) => task.includes(search.value.trim()))
      .sort((a, b) => ORDERS[order.value](a, b) || byTask(a.task, b.task));
    coverage.textContent =
      chosen.list.length < chosen.episodes
        ? `${count(chosen.list.length)} of this agent's ${count(chosen.episodes)} episodes, taken evenly from the ` +
          "worst to the best. chemlab report --episodes N keeps more."
        : "";
    const cells = (...texts) => texts.map((text) => html("span", {}, text));
    const button = (entry) =>
      html(
        "button",
        { onclick: (event) => open(entry, chosen.name, event.currentTarget) },
        cells(entry.task, score(entry.reward), score(entry.achievable)),
      );
    const extend = (from) => {
      rows.append(...entries.slice(from, from + PAGE).map(button));
      const more = (event) => (event.currentTarget.remove(), extend(from + PAGE));
      if (from + PAGE < entries.length) rows.append(html("button", { class: "more", onclick: more }, "more"));
    };
    rows.replaceChildren(html("header", {}, cells("task", "reward", "achievable")));
    extend(0);
    rows.scrollTop = 0;
    current = null;
    if (entries.length) rows.querySelector("button").click();
    else view.replaceChildren(note("No episode to show."));
  }

  async function open(entry, name, button) {
    current = entry;
    rows.querySelector("[aria-current]")?.removeAttribute("aria-current");
    button.setAttribute("aria-current", "true");
    const episode = (await unpack(bundles[entry.bundle]))[entry.place];
    if (current !== entry) return;
    view.replaceChildren();
    fill(view, {}, episodeView(episode, `Task ${entry.task}, ${name}: reward ${score(entry.reward)}`, shades));
  }

  fill(family, {}, options(sections.map(({ name }) => name)));
  const controls = Object.entries({ Laboratory: family, Agent: agent, Order: order, Task: search });
  const element = html(
    "section",
    { id: "explorer" },
    html("h2", {}, "Episodes"),
    html("div", { class: "controls" }, controls.map(([label, control]) => html("label", {}, label, control))),
    coverage,
    html("div", { class: "browser" }, rows, view),
  );
  choose(0);
  return [element, (section, name) => (choose(section, name), element.scrollIntoView())];
}

const byTask = new Intl.Collator("en", { numeric: true }).compare;

// The user's own agent if there is one, and else the reference.
function firstOfInterest(agents) {
  const found = [agents.findIndex(({ rung }) => !rung), agents.findIndex(({ name }) => name === "reference"), 0];
  return found.find((position) => position >= 0);
}
