"""Compares a native batch with single envs, which give zeros for the parts of a reward that is still to come."""

import numpy as np
from gymnasium.utils.env_checker import data_equivalence


def same_results(first, second):
    """Of two resets or two steps."""
    return data_equivalence(without_zeros(first), without_zeros(second), exact=True)


def without_zeros(result):
    if isinstance(result, tuple | list):
        return list(map(without_zeros, result))
    if not isinstance(result, dict):
        return result
    kept = (name for name, value in result.items() if name[0] != "_" and ("final" in name or np.any(value)))
    return {name: without_zeros(result[name]) for name in kept}
