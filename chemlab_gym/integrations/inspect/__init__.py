"""The task `chemlab_gym/lab` for Inspect, which finds it through an entry point."""

from chemlab_gym.errors import require

require("inspect_ai", "inspect")

from chemlab_gym.integrations.inspect.task import lab  # noqa: E402

__all__ = ["lab"]
