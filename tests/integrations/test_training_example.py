"""Short runs of examples/train_language_model.py, through the real TRL."""

import json
import subprocess
import sys
from statistics import fmean

import pytest
from tokenizing import byte_tokenizer, small_model

pytestmark = pytest.mark.slow


def run(checkout, out, options):
    command = [sys.executable, checkout / "examples/train_language_model.py", "--out", out, *options.split()]
    result = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert result.returncode == 0, result.stderr
    results = [json.loads(line) for line in (out / "shaped.jsonl").read_text().splitlines()]
    return json.loads((out / "curves.json").read_text()), results


def test_the_tiny_model_learns_to_write_its_own_replies(checkout, tmp_path):
    from safetensors.torch import load_file

    out = tmp_path / "run"
    curves, results = run(
        checkout, out, "--transcripts 1500 --warm-steps 300 --grpo-steps 4 --grpo-batch 32 --episodes 60"
    )
    ours, random = ([line for line in results if line["agent"] == agent] for agent in ("shaped", "random"))
    assert curves["untrained"]["sampled"] == 0
    assert curves["shaped"][-1]["greedy"] > 0.15  # with no readings, the best answer earns 0.02
    assert fmean(line["reward"] for line in ours) == pytest.approx(curves["shaped"][-1]["greedy"], abs=0.02)
    assert len(ours) == len(random) == 60

    warm, trained = (load_file(out / stage / "model.safetensors") for stage in ("warm", "shaped"))
    assert [name for name in warm if warm[name].equal(trained[name])] == ["model.embed_tokens.weight"]


def test_it_takes_another_model_by_name(checkout, tmp_path):
    tokenizer = byte_tokenizer("smollm2")
    for part in (tokenizer, small_model(tokenizer)):
        part.save_pretrained(tmp_path / "model")
    sizes = "--transcripts 1 --warm-steps 1 --warm-batch 1 --grpo-steps 1 --grpo-batch 4 --episodes 1"
    options = f"--model {tmp_path / 'model'} {sizes} --reply-tokens 4 --episode-tokens 200"
    curves, results = run(checkout, tmp_path / "run", options)
    assert [point["step"] for point in curves["shaped"]] == [0, 1]
    assert ["tokens ran out" in line["error"] for line in results if line["agent"] == "shaped"] == [True]
