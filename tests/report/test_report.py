import base64
import gzip
import json
import math
import re
import shutil

import pytest

from chemlab_gym import ChemLabError
from chemlab_gym.bayes import Posterior
from chemlab_gym.cli import main
from chemlab_gym.evaluation import evaluate, read_records
from chemlab_gym.report import write_report
from chemlab_gym.report.groups import share_of

MARKUP = "</script><script>window.ran = 1</script><img src=x onerror='window.ran = 1'><b id=bold>&amp; ${x} $css"


def careless(lab):
    """Reads well, and answers a tenth too high."""
    while lab.remaining:
        lab.measure(**Posterior.of(lab).next_reading())
    answer = Posterior.of(lab).answer()
    lab.submit(**answer | {"rate_constant_per_min": 1.1 * answer["rate_constant_per_min"]})


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    path = tmp_path_factory.mktemp("results") / "results.jsonl"
    rows = evaluate("kinetics", {"random": "random", "reference": "reference", "careless": careless}, 30, out=path)
    return path, rows


@pytest.fixture
def records(results):
    return list(read_records(results[0]))


def written(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def reported(folder, *files, **options):
    """The summary and the episodes that the page holds."""
    write_report(*files, out=folder / "report.html", **options)
    packs = re.findall(r'<script type="text/plain"[^>]*>([^<]*)', (folder / "report.html").read_text())
    summary, *bundles = (json.loads(gzip.decompress(base64.b64decode(pack))) for pack in packs)
    return summary, bundles


def agents_in(summary, section=0):
    return {agent["name"]: agent for agent in summary["sections"][section]["agents"]}


def with_markup(records):
    call = {"function": {"name": MARKUP, "arguments": MARKUP}}
    transcript = [{"role": "user", "content": MARKUP}, {"role": MARKUP, "reasoning": MARKUP, "tool_calls": [call]}]
    changes = {"agent": MARKUP, "task": MARKUP, "error": MARKUP, "transcript": transcript}
    return [record | changes if record["agent"] == "careless" else record for record in records]


def test_the_scores_are_those_of_the_evaluation(results, tmp_path):
    path, rows = results
    agents = agents_in(reported(tmp_path, path, path)[0])
    for row in rows:
        assert row.items() <= agents[row["agent"]].items()
        assert len(agents[row["agent"]]["list"]) == sum(agents[row["agent"]]["histogram"]) == 30


def test_the_errors_are_distributed_as_the_answers_were(results, records, tmp_path):
    summary, _ = reported(tmp_path, results[0])
    pairs = [(r["answer"], r["truth"]) for r in records if r["agent"] == "careless"]
    errors = [abs(math.log(a["rate_constant_per_min"] / t["rate_constant_per_min"])) / 0.08 for a, t in pairs]
    expected = [sum(error <= width for error in errors) / 30 for width in summary["widths"]]
    assert agents_in(summary)["careless"]["within"] == pytest.approx(expected, abs=1e-4)


def test_each_entry_opens_its_own_episode(results, records, tmp_path):
    summary, bundles = reported(tmp_path, results[0])
    for record in records:
        entries = {entry[0]: entry for entry in agents_in(summary)[record["agent"]]["list"]}
        *_, bundle, place = entries[str(record["index"])]
        episode = bundles[bundle][place]
        assert float(episode["answer"][1][1]) == pytest.approx(record["answer"]["rate_constant_per_min"], rel=1e-3)
        assert len(episode["scenes"][0]["marks"]) == 6
        assert episode["notice"] is None


def test_a_selection_keeps_the_worst_and_the_best_and_changes_no_score(results, records, tmp_path):
    agent = agents_in(reported(tmp_path, results[0], episodes=9)[0])["random"]
    rewards = [record["reward"] for record in records if record["agent"] == "random"]
    worst, _, best = sorted(entry[1] for entry in agent["list"])
    assert (worst, best, agent["reward"]) == pytest.approx((min(rewards), max(rewards), sum(rewards) / 30), abs=1e-4)


def test_small_groups_keep_all_their_episodes():
    assert share_of([10, 1000, 1000], 110) == 50
    assert share_of([10, 20], 110) == 20


def test_other_settings_are_set_apart(records, tmp_path):
    some = [record for record in records if record["agent"] == "careless"]
    harder = [record | {"settings": record["settings"] | {"split": "challenge"}} for record in some]
    modes = [record | {"agent_settings": {"mode": mode}} for record in some for mode in ("text", "tools")]
    summary, _ = reported(tmp_path, written(tmp_path / "a", modes), written(tmp_path / "b", harder))
    assert [section["name"] for section in summary["sections"]] == [
        "kinetics (split eval)",
        "kinetics (split challenge)",
    ]
    assert list(agents_in(summary)) == ["careless (mode text)", "careless (mode tools)"]


def odd_records(record):
    envelope = {name: record[name] for name in ("format", "family", "index", "repeat", "settings", "agent_settings")}
    return [
        record | {"family": "not-loaded"},
        record | {"reward": 0.123},
        envelope | {"agent": "down", "failure": "status 500"},
        envelope | {"agent": "cutter", "family": "slab", "reward": 1, "transcript": ["odd", {"content": [1]}, {}]},
    ]


def test_unknown_families_failures_and_tool_tasks_are_reported_as_such(records, tmp_path):
    summary, (episodes,) = reported(tmp_path, written(tmp_path / "odd", odd_records(records[0])))
    assert "--load" in episodes[0]["notice"]
    assert episodes[1]["points"][-1][2] == "0.123"
    assert "as recorded" in episodes[1]["notice"]
    assert episodes[2]["transcript"] == [["message", "odd"], ["message", "[1]"], ["message", ""]]
    assert (agents_in(summary, 1)["down"]["reward"], agents_in(summary, 1)["down"]["failures"]) == (None, 1)


def test_no_text_from_the_results_is_in_the_markup(records, tmp_path):
    reported(tmp_path, written(tmp_path / "marked", with_markup(records)), title=MARKUP)
    assert "window.ran" not in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("content", "out", "message"),
    [
        ("", "report.html", "there are no episodes"),
        ("a,b\n1,2\n", "report.html", "line 1: this is not a line of chemlab results"),
        ("", "results.jsonl", "must end in .html"),
        ("", "absent/report.html", "there is no folder"),
    ],
)
def test_a_mistake_names_its_cause_and_overwrites_nothing(tmp_path, content, out, message):
    (tmp_path / "results.jsonl").write_text(content)
    (tmp_path / "report.html").write_text("earlier")
    with pytest.raises(ChemLabError, match=message):
        write_report(tmp_path / "results.jsonl", out=tmp_path / out)
    assert {path.read_text() for path in tmp_path.iterdir()} == {content, "earlier"}


def test_the_command(results, tmp_path, capsys):
    assert main(["report", str(results[0]), "--out", str(tmp_path / "r.html"), "--episodes", "0"]) == 0
    assert capsys.readouterr() == (f"Wrote {tmp_path / 'r.html'}\n", "")
    assert main(["report", str(tmp_path / "absent.jsonl")]) == 1
    assert "there is no file" in capsys.readouterr().err


@pytest.fixture
def open_page(tmp_path):
    """Opens the report in Chromium. Any error in the page, or any request that it makes, fails the test."""
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    troubles, address = [], (tmp_path / "report.html").as_uri()

    def open_at(width):
        page = browser.new_page(viewport={"width": width, "height": 900}, offline=True)
        page.set_default_timeout(120_000)
        page.on("pageerror", troubles.append)
        page.on("console", lambda message: troubles.append(message.text))
        page.on("request", lambda request: request.url == address or troubles.append(request.url))
        page.goto(address)
        return page

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield open_at
        browser.close()
    assert troubles == []


@pytest.mark.slow
@pytest.mark.parametrize("width", [1280, 360])
def test_in_a_browser_an_episode_opens_and_markup_stays_text(records, tmp_path, open_page, width):
    reported(tmp_path, written(tmp_path / "marked", with_markup(records)), title=MARKUP)
    page = open_page(width)
    page.locator(".ladder button", has_text="random").click()
    page.select_option("#order", "worst first")
    page.locator("#episodes button").nth(1).click()
    second = sorted((r for r in records if r["agent"] == "random"), key=lambda record: record["reward"])[1]
    page.get_by_text(f"Task {second['index']}, random: reward {second['reward']:.3f}").wait_for()
    page.locator("#episode .chart").get_by_text("time since mixing (min)").wait_for()
    assert page.locator("#episode .chart .mark").count() == 6

    page.locator(".ladder button.own").click()
    page.locator(".turn").first.wait_for()
    assert page.locator(".turn pre").all_text_contents() == [MARKUP, MARKUP, f"{MARKUP} {MARKUP}"]
    assert page.locator("h1").text_content() == MARKUP
    assert page.locator("main img, main script, #bold").count() == 0
    assert page.evaluate("window.ran") is None
    assert page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.slow
def test_in_a_browser_every_kind_of_record_opens(records, tmp_path, open_page):
    reported(tmp_path, written(tmp_path / "odd", odd_records(records[0])))
    page = open_page(1280)
    page.get_by_text("down: 1 not played and not scored. status 500").wait_for()
    for family, expected in (("not-loaded", "No picture"), ("kinetics", "No episode to show"), ("slab", "Transcript")):
        page.select_option("#family", family)
        if family == "kinetics":
            page.select_option("#agent", "down")
        page.locator("#episode").get_by_text(expected).wait_for()
