const best = (rows) => [...rows].sort((a, b) => (b.reward ?? -1) - (a.reward ?? -1));
const signed = (value, error) => [value >= 0.0005 && "+", withError(value, error)];

// `agents` gives each name's look. With `lab`, a name leads to that agent's episodes there.
function ladder(rungs, { agents, hasOthers }, lab) {
  const swatch = (name) => html("span", { class: "bar swatch" }, html("i", { class: name }));
  const rows = best(rungs).map((row) => {
    const position = rungs.filter(({ reward }) => reward > row.reward).length;
    const { rung } = agents.get(row.name);
    const name = { class: rung ? "name" : "name own", href: lab ? addressOf({ lab, agent: row.name }) : null };
    return [
      html(lab ? "a" : "span", name, !lab && html("small", {}, `${position + 1}. `), row.name),
      ladderBar({ ...row, rung: rung && hasOthers }),
      html("span", { class: "value" }, withError(row.reward, row.reward_se)),
    ];
  });
  const ticks = [0, 0.25, 0.5, 0.75, 1].map((reward) => [1000 * reward, `${reward}`]);
  const has = (name) => rungs.some((row) => row[name] != null);
  return [
    html("div", { class: "ladder" }, rows, html("span"), ruler(ticks)),
    key([
      [swatch("earned"), "reward ± standard error"],
      has("achievable") && [swatch("inference"), "lost to poor inference"],
      has("achievable") && [swatch("readings"), "lost to poor readings"],
      has("reference") && [swatch("reference"), "reference, on the same tasks"],
    ]),
  ];
}

function sectionLadder({ name, agents, ladder: { tasks, whole, rungs } }, report) {
  if (!tasks) {
    const apart = agents.some(({ episodes }) => episodes);
    return apart && note("No task was played by every agent, so they are not ranked. Compare two of them instead.");
  }
  const shared = `Ranked on the ${counted(tasks, "task")} that every agent played. The table has all of each one's episodes.`;
  return [!whole && note(shared), ladder(rungs, report, name)];
}

// Columns that no row has are left out. Each is a title, a function that gives a value, and one that shows it.
function columned(rows, first, columns) {
  const filled = columns.filter(([, value]) => rows.some((row) => value(row) != null));
  const cells = (row) => filled.map(([, value, show]) => (value(row) == null ? "–" : show(value(row), row)));
  return table(
    [["agent", ...filled.map(([name]) => name)], ...best(rows).map((row) => [first(row), ...cells(row)])],
    "scores",
  );
}

const uncertain = (title, name) => [title, (row) => row[name], (value, row) => withError(value, row[`${name}_se`])];
const flagged = (rows, name) =>
  rows
    .filter((row) => row.knew_answer)
    .map((row) =>
      note(`The reward of ${name(row)} is far above what its readings supported: it knew more, such as the answer.`),
    );

function details(agents) {
  const loss = (agent, from, to) => (agent.agent === "oracle" || from == null || to == null ? null : from - to);
  const own = [...new Set(agents.flatMap(({ parts }) => Object.keys(parts ?? {})))];
  const columns = [
    ["episodes", (a) => a.episodes, count],
    uncertain("reward", "reward"),
    uncertain("expected", "expected"),
    ...own.map((part) => [part, (a) => a.parts?.[part], score]),
    ...["accuracy", "design", "consistency"].slice(own.length ? 1 : 0).map((part) => [part, (a) => a[part], score]),
    ["operations", (a) => a.readings_used, (used) => used.toFixed(1)],
    ["spent", (a) => a.spent, (spent) => spent.toFixed(1)],
    uncertain("gap to reference", "gap"),
    ["lost to readings", (a) => loss(a, a.reference, a.achievable), score],
    ["lost to inference", (a) => loss(a, a.achievable, a.reward), score],
    uncertain("sPCE (nats)", "spce"),
    ["refused turns", (a) => a.format_failures, count],
    ["no answer", (a) => a.unanswered, count],
    ["failed", (a) => a.failures || null, count],
  ];
  const losses = agents.flatMap((a) => [loss(a, a.reference, a.achievable), loss(a, a.achievable, a.reward)]);
  const gain =
    "A negative loss is a gain over the Bayesian readings or answer. Those are best only on average, so on these " +
    "tasks luck can favour another.";
  return [
    columned(agents, ({ name }) => name, columns),
    losses.some((each) => each <= -0.0005) && note(gain),
    flagged(agents, ({ name }) => name),
  ];
}

const sectionLink = (report, number) => html("a", { href: `#section-${number}` }, report.sections[number].name);

function overview(report) {
  const names = [...report.agents.keys()];
  const cell = ({ agents }, name) => {
    const agent = agents.find((each) => each.name === name);
    return withError(agent?.reward, agent?.reward_se);
  };
  const rows = report.sections.map((each, n) => [sectionLink(report, n), ...names.map((name) => cell(each, name))]);
  return html(
    "section",
    { id: "overview" },
    html("h2", {}, "Each laboratory"),
    note("The mean reward over each agent's own episodes, which may not be of the same tasks."),
    table([["laboratory", ...names], ...rows]),
  );
}

function overall({ title, settings, sections, rankings, suite, remarks }, report) {
  const howMany = ({ length }) => (length === sections.length ? `all ${length}` : length);
  const ranking = ({ laboratories, tasks, rungs, absent }) =>
    html(
      "div",
      { class: "ranking" },
      html("h3", {}, `Ranked on ${howMany(laboratories)} laboratories`),
      note(`The mean over ${laboratories.join(", ")}, on the ${counted(tasks, "task")} that all these agents played.`),
      ladder(rungs, report),
      absent.length > 0 && note(`Left out, since they did not play all of these: ${absent.join(", ")}.`),
    );
  const columns = [
    ["size", (row) => row.size, String],
    ["episodes", (row) => row.episodes, count],
    ...[uncertain("overall", "reward"), uncertain("expected", "expected"), uncertain("gap to reference", "gap")],
    uncertain("share of the way from blind to reference", "share"),
  ];
  return (
    rankings.length + suite.length > 0 &&
    html(
      "section",
      { class: "overall" },
      html("h2", {}, title),
      note(settings),
      rankings.map(ranking),
      suite.length > 0 && [
        html("h3", {}, "The suite's own scores"),
        columned(suite, ({ agent }) => agent, columns),
        flagged(suite, ({ agent }) => agent),
      ],
      remarks.map((remark) => note(remark)),
    )
  );
}

// The paired difference between any two agents, in each laboratory and over those that belong together.
function comparison(report) {
  const names = [...report.agents.keys()];
  const [first, second] = ["first", "second"].map((id) => html("select", { id, onchange: compare }, options(names)));
  const holder = html("div", { id: "differences", "aria-live": "polite" });

  function compare() {
    const pairs = report.sections.map(({ agents, differences }) => {
      const [a, b] = [first, second].map(({ value }) => agents.find(({ name }) => name === value));
      return a && b && differences[a.position][b.position];
    });
    const verdict = (tasks, lead, error) =>
      tasks >= 10 && error != null && Math.abs(lead) > 2 * error ? (lead > 0 ? first : second).value : "not clear";
    const row = (name, [tasks, lead, error]) => [name, count(tasks), signed(lead, error), verdict(tasks, lead, error)];
    const means = report.overalls.flatMap(({ title, settings, sections }) => {
      const met = sections.map((number) => pairs[number]).filter(Boolean);
      const [tasks, leads, errors] = [0, 1, 2].map((column) => met.map((pair) => pair[column]));
      const error = errors.includes(null) ? null : Math.hypot(...errors) / met.length;
      const name = html(
        "b",
        {},
        `${title}${report.overalls.length > 1 ? ` (${settings})` : ""}: mean of ${met.length}`,
      );
      return met.length > 1 ? [row(name, [sum(tasks), sum(leads) / met.length, error])] : [];
    });
    const rows = [...pairs.flatMap((pair, number) => (pair ? [row(sectionLink(report, number), pair)] : [])), ...means];
    const header = ["laboratory", "shared tasks", "difference", "ahead"];
    holder.replaceChildren(
      rows.length ? table([header, ...rows], "compared") : note("These two played no task in common."),
    );
  }

  const ranked = report.overalls[0]?.rankings[0]?.rungs ?? report.sections[0].ladder.rungs;
  [first.value, second.value] = new Set([...best(ranked).map(({ name }) => name), ...names]);
  compare();
  return html(
    "section",
    { id: "comparison" },
    html("h2", {}, "One agent against another"),
    controls({ "The reward of": first, "minus that of": second }),
    holder,
    note("Task by task, so the luck of the tasks cancels. To be ahead takes two standard errors, and ten tasks."),
  );
}

function unplayed(rows) {
  const header = ["laboratory", "agent", "episodes", "tasks", "why"];
  const body = rows.map(([lab, agent, number, tasks, why]) => [lab, agent, count(number), tasks, why]);
  return html(
    "section",
    { id: "unplayed" },
    html("h2", {}, "Not played, and not scored"),
    table([header, ...body], "wordy"),
  );
}
