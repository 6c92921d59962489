"""The jobs that a reader does with the report, in Chromium."""

import json
import math
import re
from statistics import fmean, stdev

import pytest
from chat_server import ANSWER, says
from laboratories import OVEN
from reported import MARKUP, elsewhere, failed, odd_records, played_by, reported, with_markup, written

from chemlab_gym import registry
from chemlab_gym.evaluation import Chat, evaluate

pytestmark = pytest.mark.slow

# Each number that is broken over two lines, or that reaches past the edge of its table or of the screen.
CUT_NUMBERS = r"""() => {
  const [walker, cut] = [document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT), []];
  for (let node; (node = walker.nextNode()); )
    for (const { 0: number, index } of node.data.matchAll(/\d[\d.]*\d/g)) {
      const range = new Range();
      range.setStart(node, index);
      range.setEnd(node, index + number.length);
      const boxes = [...range.getClientRects()];
      const edge = (node.parentElement.closest(".table") ?? document.body).getBoundingClientRect().right;
      if (boxes.length > 1 || boxes.some(({ right }) => right > edge + 1)) cut.push(number);
    }
  return cut;
}"""


@pytest.fixture
def open_page(browser, tmp_path):
    """Opens a report of records, or of a file. Any error in the page, or any request that it makes, fails the test."""
    troubles, address = [], (tmp_path / "report.html").as_uri()

    def open_report(results, width=1280, scheme="light", **options):
        reported(tmp_path, written(tmp_path / "given", results) if isinstance(results, list) else results, **options)
        page = browser.new_page(viewport={"width": width, "height": 900}, offline=True, color_scheme=scheme)
        page.set_default_timeout(30_000)
        page.on("pageerror", lambda error: troubles.append(error))
        page.on("console", lambda message: troubles.append(message.text))
        page.on("request", lambda request: request.url.startswith(address) or troubles.append(request.url))
        page.goto(address)
        page.locator("#episode h3").first.wait_for()
        return page

    yield open_report
    for context in browser.contexts:
        context.close()
    assert troubles == []


def shows(page, heading):
    """Waits for an episode's heading, and tells whether it is on the screen."""
    found = page.locator("#episode h3", has_text=heading).first
    found.wait_for()
    return 0 <= found.bounding_box()["y"] < 900


def rows(page, where):
    return [row.locator("td").all_text_contents() for row in page.locator(f"{where} tbody tr").all()]


def numbers(text):
    return [float(number) for number in re.findall(r"-?\d+\.\d+", text.replace("\N{MINUS SIGN}", "-"))]


def rewards(records, agent):
    return [record["reward"] for record in played_by(agent, records)]


def test_there_is_an_overall_ranking_and_a_paired_difference_of_any_two_agents(records, open_page):
    mine = played_by("random", records, agent="mine")
    halved = [record | {"reward": record["reward"] / 2} for record in mine]
    others = played_by("careless", records) + played_by("reference", records)
    page = open_page(mine + others + elsewhere(halved + others, "second"))
    means = {agent: fmean(rewards(records, agent)) for agent in ("reference", "careless")}
    means["mine"] = 0.75 * fmean(rewards(records, "random"))
    ranked = sorted(means, key=means.get, reverse=True)
    assert page.locator(".overall .name").all_text_contents() == [f"{n}. {a}" for n, a in enumerate(ranked, 1)]
    shown = [numbers(text)[0] for text in page.locator(".overall .value").all_text_contents()]
    assert shown == pytest.approx([means[agent] for agent in ranked], abs=6e-4)

    page.select_option("#first", "mine")
    page.select_option("#second", "careless")
    leads = [a - b for a, b in zip(rewards(records, "random"), rewards(records, "careless"), strict=True)]
    kinetics, _, overall = rows(page, "#differences")
    assert numbers(kinetics[2]) == pytest.approx([fmean(leads), stdev(leads) / math.sqrt(30)], abs=6e-4)
    assert numbers(overall[2])[0] == pytest.approx(means["mine"] - means["careless"], abs=6e-4)


def test_a_model_that_played_only_easy_tasks_does_not_pass_an_agent_that_beat_it_there(records, open_page):
    rung = played_by("random", records)
    easy = sorted(rung, key=lambda record: record["reward"])[-3:]
    model = [record | {"agent": "model", "reward": record["reward"] - 0.01} for record in easy]
    assert fmean(record["reward"] for record in model) > fmean(rewards(records, "random"))
    page = open_page(rung + model)
    assert page.locator("#section-0 .name").all_text_contents() == ["random", "model"]
    assert "Ranked on the 3 tasks that every agent played" in page.inner_text("#section-0")


def test_an_episode_has_an_address_that_a_link_back_and_reload_keep(records, open_page):
    page = open_page(records)
    page.locator(".ladder a", has_text="random").click()
    assert shows(page, "Task 0, random")
    page.locator("#episodes a").nth(7).click()
    assert shows(page, "Task 7, random")
    address = page.url
    page.locator("#episodes a").nth(9).click()
    assert shows(page, "Task 9, random")
    page.go_back()
    assert shows(page, "Task 7, random")
    page.reload()
    assert shows(page, "Task 7, random")
    page.goto("about:blank")
    page.goto(address)
    assert shows(page, "Task 7, random")
    page.goto(address.replace("task=7", "task=99"))
    assert shows(page, "This report holds no task 99")


def test_back_returns_to_the_episode_that_the_top_link_opened(records, open_page):
    page = open_page(records)
    page.get_by_text("Open an episode").click()
    assert shows(page, "Task 0, careless")
    page.locator("#episodes a").nth(4).click()
    assert shows(page, "Task 4, careless")
    page.go_back()
    assert shows(page, "Task 0, careless")


def test_a_ladders_link_leads_to_the_address_of_the_episode_that_it_shows(records, open_page):
    worst = min(played_by("random", records), key=lambda record: record["reward"])["index"]
    assert worst != 0
    page = open_page(records)
    page.select_option("#order", "worst first")
    page.locator(".ladder a", has_text="random").click()
    assert shows(page, f"Task {worst}, random")
    page.reload()
    assert shows(page, f"Task {worst}, random")


def test_each_ranking_has_a_heading_names_who_is_left_out_and_leads_the_comparison(records, open_page):
    shared = played_by("random", records) + played_by("reference", records)
    page = open_page(records + elsewhere(records, "second") + elsewhere(shared, "third"))
    headings = page.locator(".ranking h3").all_text_contents()
    assert headings == ["Ranked on all 3 laboratories", "Ranked on 2 laboratories"]
    assert "did not play all of these: careless." in page.locator(".ranking").first.inner_text()
    assert (page.input_value("#first"), page.input_value("#second")) == ("reference", "random")


def test_a_negative_loss_is_explained(records, open_page):
    lucky = [record | {"achievable": record["reward"] - 0.1} for record in played_by("random", records)]
    assert "A negative loss is a gain" in open_page(lucky).inner_text("#section-0")


def test_the_task_stays_when_the_agent_changes_even_in_a_selection(records, open_page):
    page = open_page(records, episodes=15)
    tasks = page.locator("#episodes a span:first-child").all_text_contents()
    page.locator("#episodes a").last.click()
    for agent in ("random", "reference", "careless"):
        page.select_option("#agent", agent)
        shows(page, f"Task {tasks[-1]}, {agent}: reward")
        assert page.locator("#episodes a span:first-child").all_text_contents() == tasks
    assert len(tasks) == 5


def test_a_typed_task_opens_that_task_in_any_order(records, open_page):
    page = open_page(records)
    for order in ("worst first", "best first"):
        page.select_option("#order", order)
        page.fill("#search", "1")
        shows(page, "Task 1, careless")
        assert page.locator("#episodes a").count() == 1
        page.fill("#search", "")


def test_the_reference_plays_beside_an_episode_though_it_was_not_evaluated(records, open_page):
    page = open_page(played_by("careless", records))
    page.locator("#episodes a").nth(4).click()
    shows(page, "Task 4, careless")
    own, theirs = page.locator(".play").all()
    assert numbers(theirs.locator("h3").inner_text()) == pytest.approx([rewards(records, "reference")[4]], abs=6e-4)
    assert own.bounding_box()["y"] == theirs.bounding_box()["y"]
    theirs.locator(".chart .mark").first.wait_for()


def test_superseded_failures_vanish_a_model_has_one_column_and_unplayed_episodes_are_listed(records, open_page):
    plan = {"plan": {"tasks": {"kinetics": 30}, "agents": ["model"]}}
    model = played_by("careless", records, agent="model", agent_settings={"mode": "text", "max_tokens": 900})
    wrong = {"mode": "text", "max_tokens": 9}
    failures = [failed(record, agent_settings=wrong) for record in model[:28]]
    tools = played_by("random", records, agent="model", agent_settings={"mode": "tools", "max_tokens": 900})
    page = open_page(failures + [record | plan for record in model[:27]] + elsewhere(model + tools, "second"))
    columns = page.locator("#overview th").all_text_contents()
    assert sorted(columns) == ["laboratory", "model (mode text)", "model (mode tools)"]
    failure, missing = rows(page, "#unplayed")
    assert failure == ["kinetics", "model (mode text)", "1", "27", "status 500"]
    assert missing[:4] == ["kinetics", "model (mode text)", "2", "28; 29"]
    page.locator("#episodes a", has_text="not played").click()
    assert shows(page, "Task 27, model (mode text): not played")
    assert "status 500" in page.inner_text("#episode")


@pytest.fixture
def conversation(chat_server, tmp_path):
    """A model's real episodes: in text, with a long reply and a refused one; and with three tool calls at once."""
    pytest.importorskip("openai")
    settings = {"a": 10, "b": -5, "c": 200}
    functions = {id: {"name": "measure", "arguments": json.dumps({"time_min": t})} for id, t in settings.items()}
    calls = [{"id": id, "type": "function", "function": function} for id, function in functions.items()]
    long = "Let me think about this.\n" * 400 + '{"measure":{"time_min":12.345678}}'
    final = says(json.dumps({"submit": ANSWER}, separators=(",", ":")))
    for mode, script in (("text", [says(long), says("Hm."), final]), ("tools", [says(None, tool_calls=calls)])):
        chat_server.script = script
        evaluate("kinetics", "llm:m", 1, out=tmp_path / mode, chat=Chat(chat_server.url, mode=mode))
    return [json.loads((tmp_path / mode).read_text()) for mode in ("text", "tools")]


def test_a_transcript_marks_refusals_shows_each_action_and_pairs_calls_with_results(conversation, open_page):
    messages = conversation[1]["transcript"]
    messages[2:5] = messages[4:1:-1]  # results may come in any order
    page = open_page(conversation)
    page.select_option("#agent", "llm:m (mode text)")
    shows(page, "llm:m (mode text)")
    long, refused, _ = page.locator(".turn.agent").all()
    assert '"time_min":12.345678' in long.inner_text()
    assert long.inner_text().count("Let me think") < 30
    assert page.locator(".turn.refused").all_inner_texts() == [refused.inner_text()]
    page.select_option("#agent", "llm:m (mode tools)")
    shows(page, "llm:m (mode tools)")
    steps = page.locator(".turn.agent").first.locator(".step").all()
    assert [step.locator(".result b").inner_text() for step in steps] == ["result", "refused", "result"]
    for step, time in zip(steps, ("10", "-5", "200"), strict=True):
        assert time in step.locator(".call").inner_text()
        assert re.search(rf"time_min\W+{time.lstrip('-')}\b", step.locator(".result").inner_text())


def test_no_number_is_cut_on_a_phone(records, conversation, open_page):
    page = open_page(records + conversation + elsewhere(records, "a-laboratory-with-a-long-name"), width=340)
    page.select_option("#agent", "llm:m (mode text)")
    shows(page, "llm:m (mode text)")
    for _ in range(3):  # frames, for the tables to take their shape
        page.evaluate("() => new Promise(requestAnimationFrame)")
    assert page.evaluate(CUT_NUMBERS) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= 340


def test_the_keyboards_focus_follows(records, open_page):
    def focused():
        return page.evaluate("document.activeElement.innerText")

    page = open_page(records)
    page.locator(".ladder a", has_text="random").focus()
    page.keyboard.press("Enter")
    page.locator("h3:focus", has_text="Task 0, random").wait_for()
    page.keyboard.press("Shift+Tab")
    for key in ("ArrowDown", "ArrowDown", "End", "ArrowUp"):
        page.keyboard.press(key)
    shows(page, "Task 28, random")
    assert focused().split()[0] == "28"
    page.keyboard.press("Enter")
    page.locator("h3:focus", has_text="Task 28, random").wait_for()


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_theme_follows_the_system_and_stays_legible(records, open_page, scheme):
    def luminance(selector, name):
        colour = page.locator(selector).first.evaluate(f"node => getComputedStyle(node).{name}")
        channels = [float(n) / (1 if "srgb" in colour else 255) for n in re.findall(r"[\d.]+", colour)[:3]]
        return 0.05 + sum(weight * c**2.2 for weight, c in zip((0.2126, 0.7152, 0.0722), channels, strict=True))

    page = open_page(records, scheme=scheme)
    paper = luminance("body", "backgroundColor")
    assert (paper < 0.1) == (scheme == "dark")
    inks = {"h1": "color", ".note": "color", ".ladder a": "color", ".chart .truth": "stroke", ".chart .mark": "fill"}
    for ink in inks.items():
        assert max(luminance(*ink) / paper, paper / luminance(*ink)) > 4.5, ink


def test_with_several_curves_the_key_matches_them(open_page, tmp_path):
    evaluate("buffer", "random", 1, out=tmp_path / "buffer")
    play = open_page(tmp_path / "buffer").locator(".play").first
    play.locator(".chart .truth").first.wait_for(state="attached")
    looks = "nodes => nodes.map((node) => `${getComputedStyle(node).stroke} ${getComputedStyle(node).strokeDasharray}`)"
    for line in (".truth", ".answer"):
        drawn, keyed = (set(play.locator(f"{where} {line}").evaluate_all(looks)) for where in (".chart", ".key"))
        assert drawn == keyed
        assert (len(drawn) > 1) == (line == ".truth")


def test_a_bench_and_the_expected_score_are_shown(open_page, tmp_path, monkeypatch):
    monkeypatch.setitem(registry._families, "oven", OVEN)
    (row,) = evaluate(OVEN, "reference", 2, out=tmp_path / "oven")
    page = open_page(tmp_path / "oven")
    cells = dict(zip(page.locator("#section-0 th").all_text_contents(), *rows(page, "#section-0"), strict=True))
    assert numbers(cells["expected"]) == pytest.approx([row["expected"], row["expected_se"]], abs=6e-4)
    assert numbers(cells["harvest"]) == pytest.approx([row["parts"]["harvest"]], abs=6e-4)
    assert page.locator("#episode figcaption").all_text_contents()[0] == "time since loading (h)"
    assert "best" in page.locator("#episode .values th").all_text_contents()
    assert "The merit is" in page.inner_text("#episode .reasons")


@pytest.mark.parametrize("width", [1280, 360])
def test_an_episode_opens_and_markup_stays_text(records, open_page, width):
    page = open_page(with_markup(records), width, title=MARKUP)
    page.locator(".ladder a", has_text="random").click()
    page.select_option("#order", "worst first")
    page.locator("#episodes a").nth(1).click()
    second = sorted(played_by("random", records), key=lambda record: record["reward"])[1]
    shows(page, f"Task {second['index']}, random: reward {second['reward']:.3f}")
    chart = page.locator("#episode .chart").first
    chart.get_by_text("time since mixing (min)").wait_for()
    assert chart.locator(".mark").count() == 6

    page.locator(".ladder a.own").click()
    page.locator(".turn").first.wait_for()
    assert page.locator(".turn pre").all_text_contents() == [MARKUP, MARKUP, f"{MARKUP} {MARKUP}"]
    assert page.locator("h1").text_content() == MARKUP
    assert page.locator("main img, main script, #bold").count() == 0
    assert page.evaluate("window.ran") is None
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_every_kind_of_record_opens(records, open_page):
    page = open_page(odd_records(records[0]))
    for family, expected in (("not-loaded", "No picture"), ("kinetics", "status 500"), ("slab", "Transcript")):
        page.select_option("#family", family)
        if family == "kinetics":
            page.select_option("#agent", "down")
        page.locator("#episode").get_by_text(expected).wait_for()
