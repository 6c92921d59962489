const LONG = 1200; // characters, past which a text is folded
const ENDING = 500; // of a folded reply, which stays in view since it holds the action

// JSON may have no spaces, so a line may break after its punctuation, and need not break within a number.
const verbatim = (text) =>
  html(
    "pre",
    {},
    text.split(/(?<=[,:])(?=\S)/).map((part, number) => [number > 0 && html("wbr"), part]),
  );

const folded = (summary, text) => html("details", {}, html("summary", {}, summary), verbatim(text));
const opening = (text) => `${text.slice(0, 80).replace(/\s+/g, " ").replace(/ \S*$/, "")} …`;
const brief = (text) => (text.length > LONG ? folded(opening(text), text) : verbatim(text));

function reply(text) {
  if (text.length <= LONG) return verbatim(text);
  const cut = text.length - ENDING;
  const line = text.lastIndexOf("\n", cut) + 1;
  const start = cut - line < LONG ? line : text.lastIndexOf(" ", cut) + 1 || cut;
  return [start > 0 && folded(opening(text), text.slice(0, start)), verbatim(text.slice(start))];
}

function turnView({ role, reasoning, text, steps }) {
  const isAgent = !["user", "tool", "system"].includes(role);
  const step = ({ call, result, refused }) =>
    html(
      "div",
      { class: refused ? "step refused" : "step" },
      call != null && html("div", { class: "call" }, html("b", {}, "tool call"), reply(call)),
      result != null && html("div", { class: "result" }, html("b", {}, refused ? "refused" : "result"), brief(result)),
    );
  return html(
    "div",
    { class: `turn${isAgent ? " agent" : ""}${steps.some(({ refused }) => refused) ? " refused" : ""}` },
    html("b", {}, role),
    reasoning && folded("reasoning", reasoning),
    text && (isAgent ? reply(text) : brief(text)),
    steps.map(step),
  );
}

function reasons([, ...parts]) {
  const reason = ([part, why, rule]) => html("p", {}, html("b", {}, `${part}: `), why, html("small", {}, `= ${rule}`));
  return html("div", { class: "reasons" }, parts.map(reason));
}

function playView(episode, heading, report) {
  const named = (name) => episode[name]?.length > 1 && table(episode[name], name);
  const values = episode.values?.map((rows) => table(rows, "values"));
  return html(
    "div",
    { class: "play" },
    heading,
    episode.error && html("p", { class: "error" }, `No valid answer: ${episode.error}`),
    episode.notice && note(episode.notice),
    html("div", { class: "tables" }, named("points")),
    episode.rules && reasons(episode.rules),
    episode.scenes?.map((scene) => sceneChart(scene, report)),
    html("div", { class: "tables" }, values, named("readings"), named("given")),
    episode.raw && verbatim(episode.raw),
  );
}

function transcriptView({ transcript }) {
  const refusals = transcript.flatMap(({ steps }) => steps).filter(({ refused }) => refused).length;
  const heading = html("h3", {}, "Transcript", refusals > 0 && html("small", {}, ` ${count(refusals)} refused`));
  return transcript.length > 0 && html("div", { id: "transcript" }, heading, transcript.map(turnView));
}
