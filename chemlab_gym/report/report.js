const RUNG_DASHES = {
  blind: "1 3",
  random: "3 3",
  classical: "9 3 2 3",
  fixed: "8 4",
  reference: null,
  informed: "14 3 2 3",
  oracle: "14 3",
};

// An agent keeps its colour through the page. Where there are other agents, the built-in ones step back into grey.
function assignLooks({ sections, series }) {
  const agents = sections.flatMap((section) => section.agents);
  const others = agents.filter(({ rung }) => !rung);
  const coloured = [...new Set((others.length ? others : agents).map(({ name }) => name))];
  for (const agent of agents) {
    const position = coloured.indexOf(agent.name);
    const grey = agent.name === "reference" ? "var(--ink)" : "var(--muted)";
    const dashes = [null, "8 3", "2 3"][Math.floor(position / series.length) % 3];
    agent.look =
      position < 0
        ? { stroke: grey, "stroke-width": 1.3, "stroke-dasharray": RUNG_DASHES[agent.name] ?? null }
        : { stroke: lifted(series[position % series.length]), "stroke-width": 2.2, "stroke-dasharray": dashes };
  }
  return others.length > 0;
}

function distributions({ agents, errorRule, tolerance }, widths) {
  const played = agents.filter(({ episodes }) => episodes);
  const graded = played.filter(({ within }) => within);
  const highest = ({ histogram: counts, episodes }) => Math.max(...counts) / episodes;
  const rule = errorRule && ` Here z = ${errorRule}${tolerance === 1 ? "" : `, divided by ${tolerance}`}.`;
  const errors = [
    html("h3", {}, "Errors"),
    errorChart(graded, widths),
    note("Accuracy is exp(−z²/2) for an error of z widths.", rule, " An invalid answer is within none."),
  ];
  const ticks = [0, 0.5, 1].map((reward) => [1000 * reward, `${reward}`]);
  const rewards = [
    html("h3", {}, "Rewards"),
    html(
      "div",
      { class: "histograms" },
      played.map((a) => histogram(a, highest(a))),
      html("span"),
      ruler(ticks),
    ),
    note("Each agent's histogram is scaled to its tallest bar."),
  ];
  const panels = [graded.length && errors, played.length && rewards].filter(Boolean);
  return html(
    "div",
    { class: "pair" },
    panels.map((panel) => html("div", {}, panel)),
  );
}

function show(report) {
  const { title, sections, files, version, widths } = report;
  for (const section of sections) {
    section.agents = best(section.agents.map((agent, position) => ({ ...agent, position })));
    section.references = new Map(Object.entries(section.references));
  }
  report.hasOthers = assignLooks(report);
  report.agents = new Map(sections.flatMap(({ agents }) => agents.map((agent) => [agent.name, agent])));
  const [episodes, followAddress, openAddress] = explorer(report);
  const total = sum(sections.flatMap(({ agents }) => agents.map((agent) => agent.episodes)));
  const missed = sum(report.unplayed.map(([, , number]) => number));
  const jump = (id, text) => [" · ", html("a", { href: `#${id}` }, text)];
  const toEpisode = (event) => (event.target.href = openAddress());
  document.title = title;
  fill(document.querySelector("main"), {}, [
    html("h1", {}, title),
    note(
      `${counted(total, "episode")} from ${files.join(", ")}`,
      missed > 0 && jump("unplayed", `${count(missed)} not played`),
      report.agents.size > 1 && jump("comparison", "Compare two agents"),
      [" · ", html("a", { href: "#explorer", onclick: toEpisode }, "Open an episode")],
    ),
    report.overalls.map((each) => overall(each, report)),
    sections.length > 1 && overview(report),
    report.agents.size > 1 && comparison(report),
    missed > 0 && unplayed(report.unplayed),
    sections.map((section, number) =>
      html(
        "section",
        { id: `section-${number}` },
        html("h2", {}, section.title || section.name),
        note(`${section.name}: ${section.settings}`),
        sectionLadder(section, report),
        details(section.agents),
        distributions(section, widths),
      ),
    ),
    episodes,
    html(
      "footer",
      {},
      note(
        "Expected is the score of an agent's own answer, averaged over what its readings allow: it has the reward's " +
          "mean with less luck. " +
          "Achievable is what the Bayesian answer would have scored from an agent's own readings. The loss to readings " +
          "is the reference agent's reward minus that, and the loss to inference is that minus the agent's reward. " +
          "The reference agent chooses each reading by Bayesian inference. The informed agent chooses its readings " +
          "knowing the truth, but answers from them alone; the oracle answers with the truth. " +
          `Standard errors are over tasks. All readings are simulated. Made by chemlab ${version}.`,
      ),
    ),
  ]);
  addEventListener("hashchange", followAddress);
  followAddress();
  document.getElementById(location.hash.slice(1))?.scrollIntoView(); // it did not exist when the browser looked
}

unpack(document.getElementById("summary")).then(show);
