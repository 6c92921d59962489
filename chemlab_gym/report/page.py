"""Puts the page together. Results reach it only as packed data, which its script sets as text, never as markup."""

import base64
import hashlib
import os
import tempfile
from collections.abc import Callable, Sequence
from importlib.resources import files
from pathlib import Path
from string import Template

from chemlab_gym import __version__
from chemlab_gym.errors import ChemLabError
from chemlab_gym.evaluation.results.records import FilePath, Record
from chemlab_gym.options import whole_number
from chemlab_gym.plots import style
from chemlab_gym.plots.scene import SHADE_COLOURS
from chemlab_gym.report.groups import ERROR_WIDTHS, Section
from chemlab_gym.report.results import Results
from chemlab_gym.report.selection import kept_attempts
from chemlab_gym.report.shelf import Shelf, packed
from chemlab_gym.report.standings import differences, ladder, overalls

EPISODES = 10_000
_SCRIPTS = ("elements.js", "charts.js", "episode.js", "explorer.js", "standings.js", "report.js")


def write_report(
    *results: FilePath,
    out: FilePath,
    title: str = "Laboratory results",
    episodes: int | None = None,
    progress: Callable[[float], None] | None = None,
) -> None:
    """Write one HTML file from files of `chemlab eval --out`.

    Every episode counts in the summaries, and up to `episodes` of them can be opened: by default 10,000, and
    none of a private suite, since an episode shows its answer. `progress` is told the fraction done.
    """
    _check_paths(results, Path(out))
    limit = EPISODES if episodes is None else whole_number("episodes", episodes)
    found = Results(results)
    public = [section for section in found.sections if episodes is not None or not section.settings["salt_hash"]]
    shelf = Shelf(kept_attempts(public, limit), progress)
    shelf.fill(results)

    def summed_up(section: Section) -> Record:
        agents = [group.summary() | {"list": shelf.listing(section, group)} for group in section.groups.values()]
        standings = {"ladder": ladder(section), "differences": differences(section)}
        return section.summary() | standings | {"agents": agents, "references": shelf.references[section]}

    summary = {
        "title": title,
        "files": [Path(path).name for path in results],
        "version": __version__,
        "widths": ERROR_WIDTHS.tolist(),
        "series": style.SERIES,
        "shades": SHADE_COLOURS[::7],
        "themed": {style.INK: "ink", style.MUTED: "muted"},
        "sections": list(map(summed_up, found.sections)),
        "overalls": list(overalls(found.sections)),
        "unplayed": list(found.unplayed()),
    }
    _replace(Path(out), _page(packed(summary), shelf.bundles))


def _check_paths(results: Sequence[FilePath], out: Path) -> None:
    if not results:
        raise ChemLabError("give at least one results file")
    if out.suffix.lower() not in (".html", ".htm"):  # so that a slip never writes over results
        raise ChemLabError(f"the report's name must end in .html, not {out.name}")
    if not out.parent.is_dir():
        raise ChemLabError(f"there is no folder {out.parent}")
    for path in map(Path, results):
        if not path.is_file():
            raise ChemLabError(f"{path} is not a file of results" if path.exists() else f"there is no file {path}")
        if out.exists() and out.samefile(path):
            raise ChemLabError(f"{out} is one of the results files")


def _page(summary: str, bundles: list[str]) -> str:
    def source(name: str) -> str:
        return files("chemlab_gym.report").joinpath(name).read_text(encoding="utf-8")

    def allowed(text: str) -> str:
        return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"

    names = ("BLUE", "VERMILION", "ORANGE", "INK", "MUTED", "FAINT")
    colours = "".join(f"--{name.lower()}:{getattr(style, name)};" for name in names)
    css, script = f":root{{{colours}}}\n{source('report.css')}", '"use strict";\n' + "\n".join(map(source, _SCRIPTS))
    return Template(source("report.html")).substitute(
        policy=f"default-src 'none'; img-src data:; style-src {allowed(css)}; script-src {allowed(script)}",
        css=css,
        script=script,
        summary=summary,
        bundles="\n".join(f'<script type="text/plain" class="bundle">{bundle}</script>' for bundle in bundles),
    )


def _replace(out: Path, text: str) -> None:
    """An earlier report stays whole until the new one is."""
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".report-") as folder:
        draft = Path(folder, out.name)
        draft.write_text(text, encoding="utf-8", newline="\n")
        os.replace(draft, out)
