const PAGE = 100;
const ORDERS = {
  "by task": () => 0,
  "worst first": (a, b) => a.reward - b.reward,
  "best first": (a, b) => b.reward - a.reward,
  "worst inference first": (a, b) => (b.achievable ?? 0) - b.reward - ((a.achievable ?? 0) - a.reward),
};
const byTask = new Intl.Collator("en", { numeric: true }).compare;

// An episode's address goes by names, so that it still holds in a report that is made again.
const addressOf = (place) => `#${new URLSearchParams(Object.entries(place).filter(([, value]) => value != null))}`;

// The user's own agent if there is one, and else the reference.
const firstOfInterest = (agents) =>
  agents.find(({ rung }) => !rung) ?? agents.find(({ name }) => name === "reference") ?? agents[0];

// A number names one task. Other text may be a part of several names.
function matching(entries, query) {
  const exact = entries.filter(({ task }) => task === query || task.startsWith(`${query}, repeat `));
  return exact.length || /^\d+$/.test(query) ? exact : entries.filter(({ task }) => task.includes(query));
}

// Gives the element, a function that turns it to the page's address, and one that gives the open episode's address.
function explorer(report) {
  const { sections } = report;
  const bundles = document.querySelectorAll("script.bundle");
  const family = html("select", { id: "family", onchange: () => go({ lab: family.value }) });
  const agent = html("select", { id: "agent", onchange: () => go({ agent: agent.value }) });
  const order = html("select", { id: "order", onchange: () => go(first()) }, options(Object.keys(ORDERS)));
  const search = html("input", { id: "search", type: "search", size: 8, oninput: () => go(first(), "replaceState") });
  const rows = html("nav", { id: "episodes", "aria-label": "Episodes", onkeydown: step });
  const [view, coverage] = [html("article", { id: "episode" }), note()];
  let here, section, chosen, listed, entries, shown;

  const first = () => ({ task: sorted()[0]?.task ?? search.value.trim() });
  const unplayedLast = (a, b) => (order.selectedIndex ? (a.reward == null) - (b.reward == null) : 0);
  const sorted = () =>
    matching(chosen.list, search.value.trim()).sort(
      (a, b) => unplayedLast(a, b) || ORDERS[order.value](a, b) || byTask(a.task, b.task),
    );

  function go(change, how = "pushState") {
    const place = { ...here, ...change };
    const other = change.lab && sections.find(({ name }) => name === change.lab);
    if (other && !other.agents.some(({ name }) => name === place.agent)) place.agent = null;
    if (other && !other.agents.some(({ list }) => list.some(({ task }) => task === place.task))) place.task = null;
    const opened = turnTo(place);
    if (location.hash !== addressOf(here)) history[how](null, "", addressOf(here));
    return opened;
  }

  function turnTo({ lab, agent: name, task }) {
    section = sections.find((each) => each.name === lab) ?? sections[0];
    chosen = section.agents.find((each) => each.name === name) ?? firstOfInterest(section.agents);
    family.selectedIndex = sections.indexOf(section);
    if (listed?.section !== section) agent.replaceChildren(...options(section.agents.map((each) => each.name)));
    agent.selectedIndex = section.agents.indexOf(chosen);
    const wanted = { section, chosen, order: order.value, search: search.value };
    if (Object.keys(wanted).some((what) => wanted[what] !== listed?.[what])) list(wanted);
    here = { lab: section.name, agent: chosen.name, task: task || (entries.find(({ at }) => at) ?? entries[0])?.task };
    mark(entries.findIndex((entry) => entry.task === here.task));
    const lost = [
      [lab, section.name],
      [name, chosen.name],
    ].find(([asked, found]) => asked && asked !== found);
    return open(
      chosen.list.find((entry) => entry.task === here.task),
      lost?.[0],
    );
  }

  const cells = (...texts) => texts.map((text) => html("span", {}, text));

  function list(what) {
    [listed, entries, shown] = [what, sorted(), 0];
    const kept = chosen.list.filter(({ at }) => at).length;
    coverage.textContent =
      kept < chosen.episodes
        ? `${count(kept)} of this agent's ${count(chosen.episodes)} episodes, of the same tasks for every agent. ` +
          "chemlab report --episodes N keeps more."
        : "";
    rows.replaceChildren(html("header", {}, cells("task", "reward", "achievable")));
    extend(PAGE);
    rows.scrollTop = 0;
  }

  function extend(until) {
    const link = ({ task, reward, achievable }) => {
      const follow = (event) => {
        if (event.ctrlKey || event.metaKey || event.shiftKey) return;
        event.preventDefault();
        go({ task }).then(() => event.detail === 0 && focusEpisode()); // Enter leads on into the episode
      };
      const href = addressOf({ lab: section.name, agent: chosen.name, task });
      const scores = reward == null ? ["", "not played"] : [score(reward), score(achievable)];
      return html("a", { href, tabindex: -1, onclick: follow }, cells(task, ...scores));
    };
    const more = (_, next = shown) => (extend(shown + PAGE), rows.children[next + 1].focus());
    rows.querySelector(".more")?.remove();
    fill(rows, {}, entries.slice(shown, until).map(link));
    shown = Math.min(Math.max(until, shown), entries.length);
    if (shown < entries.length) rows.append(html("button", { class: "more", onclick: more }, "more"));
  }

  // The list is one stop for the Tab key, and the arrows move within it.
  function mark(position) {
    if (position >= shown) extend(position + PAGE);
    for (const row of rows.querySelectorAll('a[tabindex="0"]'))
      fill(row, { tabindex: -1 }, []).removeAttribute("aria-current");
    const row = rows.querySelectorAll("a")[Math.max(position, 0)];
    if (!row) return;
    fill(row, { tabindex: 0, "aria-current": position < 0 ? null : "true" }, []);
    const [top, height] = [row.offsetTop - rows.scrollTop, row.offsetHeight];
    if (top < height || top + height > rows.clientHeight) rows.scrollTop = row.offsetTop - rows.clientHeight / 2;
  }

  function step(event) {
    const position = [...rows.querySelectorAll("a")].indexOf(document.activeElement);
    const next =
      entries[{ ArrowDown: position + 1, ArrowUp: position - 1, Home: 0, End: entries.length - 1 }[event.key]];
    if (!next) return;
    event.preventDefault();
    go({ task: next.task }, "replaceState");
    rows.querySelector("[aria-current]").focus({ preventScroll: true });
  }

  async function open(entry, lost) {
    const [place, reference] = [here, chosen.agent !== "reference" && entry && section.references.get(entry.task)];
    const unpacked = async (at) => at && (await unpack(bundles[at[0]]))[at[1]];
    const [own, theirs] = await Promise.all([unpacked(entry?.at), unpacked(reference?.at)]);
    if (here !== place) return;
    const title = (text) => html("h3", { tabindex: -1 }, text);
    const heading = title(
      `Task ${place.task}, ${place.agent}: ${own ? `reward ${score(entry.reward)}` : "not played"}`,
    );
    const absent = entry
      ? html("div", { class: "play" }, heading, entry.failure && html("p", { class: "error" }, entry.failure))
      : title(place.task ? `This report holds no task ${place.task} of ${place.lab}.` : "No episode to show.");
    const lacksReference = own?.scenes && !reference && chosen.agent !== "reference";
    view.replaceChildren();
    fill(view, {}, [
      lost && html("p", { class: "error" }, `This report holds no ${lost}.`),
      own?.task && html("p", { class: "task" }, own.task),
      html(
        "div",
        { class: "plays" },
        own ? playView(own, heading, report) : absent,
        theirs && playView(theirs, title(`The reference on this task: reward ${score(reference.reward)}`), report),
      ),
      lacksReference && note("To see the reference's play of this task, evaluate that agent too."),
      own && transcriptView(own),
    ]);
  }

  const focusEpisode = () => view.querySelector("h3")?.focus({ preventScroll: true });

  async function followAddress() {
    const place = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
    if (!place.lab) return turnTo({}); // Back may lead here from an episode
    const hadFocus = element.contains(document.activeElement);
    search.value = "";
    await turnTo(place);
    history.replaceState(null, "", addressOf(here)); // a ladder's link names no task, and the order picks one
    element.scrollIntoView();
    if (!hadFocus || !element.contains(document.activeElement)) focusEpisode();
    else if (rows.contains(document.activeElement))
      rows.querySelector("[aria-current]")?.focus({ preventScroll: true });
  }

  fill(family, {}, options(sections.map(({ name }) => name)));
  const element = html(
    "section",
    { id: "explorer" },
    html("h2", {}, "Episodes"),
    controls({ Laboratory: family, Agent: agent, Order: order, Task: search }),
    coverage,
    html("div", { class: "browser" }, rows, view),
  );
  return [element, followAddress, () => addressOf(here)];
}
