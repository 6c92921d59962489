"""The site that `make docs` builds, opened from its folder in Chromium."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

TABLES = "() => [...document.querySelectorAll('.table-wrapper')].map(box => box.scrollWidth - box.clientWidth)"
PAGE_OVERFLOW = "() => document.documentElement.scrollWidth - innerWidth"


@pytest.fixture(scope="module")
def site(checkout, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    subprocess.run([sys.executable, "-m", "sphinx", "-qW", "-c", "docs", ".", folder], cwd=checkout, check=True)
    return folder


@pytest.fixture
def page(browser):
    """Any error in a page, or any request that leaves the folder, fails the test."""
    troubles, page = [], browser.new_page(offline=True)
    page.on("pageerror", lambda error: troubles.append(error))
    page.on("requestfailed", lambda request: troubles.append(request.url))
    yield page
    page.close()
    assert troubles == []


@pytest.mark.parametrize(
    ("words", "link", "found"),
    [
        ("Posterior.next_reading", "Posterior.next_reading", "api.html#chemlab_gym.bayes.Posterior.next_reading"),
        ("--base-url", "Chat servers", "chat-servers.html"),
    ],
)
def test_search_answers(site, page, words, link, found):
    page.goto((site / "index.html").as_uri())
    page.get_by_placeholder("Search").fill(words)
    page.keyboard.press("Enter")
    page.locator("ul.search a", has_text=link).first.click()
    page.wait_for_url(f"**/docs/{found}")


def test_tables_fit_a_desktop_and_scroll_by_themselves_on_a_phone(site, page):
    tables = 0
    for file in sorted(site.rglob("*.html")):
        page.set_viewport_size({"width": 1280, "height": 900})
        page.goto(file.as_uri())
        hidden_pixels = page.evaluate(TABLES)
        assert max(hidden_pixels, default=0) <= 1, file.name
        tables += len(hidden_pixels)
        page.set_viewport_size({"width": 390, "height": 900})
        assert page.evaluate(PAGE_OVERFLOW) <= 0, file.name
    assert tables > 100


def test_each_notebook_is_a_page_with_its_pictures(site, page, checkout):
    page.goto((site / "index.html").as_uri())
    links = page.locator(".sidebar-tree a[href^='notebooks/']").evaluate_all("links => links.map(link => link.href)")
    assert len(links) == len(list(checkout.glob("notebooks/*.ipynb")))
    for link in links:
        page.goto(link)
        assert page.locator(".cell_output img").first.evaluate("image => image.naturalWidth") > 0


def test_the_reference_has_signatures_and_the_comments_on_fields(site, page):
    page.goto((site / "docs/api.html").as_uri())
    text = page.locator("article").inner_text()
    assert "particles: int | None = None" in text
    assert "~typing" not in text
    assert "Alias for field number" not in text
    assert "the planner\N{RIGHT SINGLE QUOTATION MARK}s learning rate, as a share of that" in text
