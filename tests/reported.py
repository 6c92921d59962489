"""Results for the report's tests, and what a written page holds."""

import base64
import gzip
import json
import re

from chemlab_gym.bayes import Posterior
from chemlab_gym.report import write_report

MARKUP = "</script><script>window.ran = 1</script><img src=x onerror='window.ran = 1'><b id=bold>&amp; ${x} $css"


def careless(lab):
    """Reads well, and answers a tenth too high."""
    while lab.remaining:
        lab.measure(**Posterior.of(lab).next_reading())
    answer = Posterior.of(lab).answer()
    lab.submit(**answer | {"rate_constant_per_min": 1.1 * answer["rate_constant_per_min"]})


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


def odd_records(record):
    envelope = {name: record[name] for name in ("format", "family", "index", "repeat", "settings", "agent_settings")}
    return [
        record | {"family": "not-loaded"},
        record | {"reward": 0.123},
        envelope | {"agent": "down", "failure": "status 500"},
        envelope | {"agent": "cutter", "family": "slab", "reward": 1, "transcript": ["odd", {"content": [1]}, {}]},
    ]


def played_by(agent, records, keep=lambda record: True, /, **changes):
    """One agent's records, as those of a run that planned nothing more."""
    chosen = (record | changes for record in records if record["agent"] == agent and keep(record))
    return [{name: value for name, value in record.items() if name != "plan"} for record in chosen]


def failed(record, reason="status 500", **changes):
    names = ("format", "family", "id", "agent", "index", "repeat", "settings", "agent_settings")
    return {name: record[name] for name in names} | {"failure": reason} | changes


def elsewhere(records, family, **settings):
    """The same scores, under the name of a family that is not loaded."""
    return [record | {"family": family, "settings": record["settings"] | settings} for record in records]
