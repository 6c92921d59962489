import json
import os
import subprocess

import numpy as np
import pytest


@pytest.mark.slow
@pytest.mark.skipif("RAY_PYTHON" not in os.environ, reason="needs RLlib's own environment: run `make ray`")
def test_rllib_learns_on_remote_runners(checkout, tmp_path):
    command = [os.environ["RAY_PYTHON"], checkout / "examples" / "ray_rllib.py"]
    printed = subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True, check=True, timeout=1200).stdout
    result = json.loads(printed.splitlines()[-1])
    assert result["remote_runners"] == 2
    assert np.mean(result["rewards"][-3:]) > 1.2 * np.mean(result["rewards"][:3])
