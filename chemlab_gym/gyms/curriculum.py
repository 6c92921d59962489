"""The options that may change between episodes, as attributes of an environment."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from chemlab_gym.engine.batch import Batch

ADJUSTABLE = ("noise", "tolerance", "replicate")


def _adjustable(name: str) -> Any:
    def read(env: "Curriculum") -> Any:
        values = env.batch.configured(name, env.slots)
        return values[0] if len(set(values)) == 1 else tuple(values)

    def write(env: "Curriculum", value: Any) -> None:
        env.batch.configure({name: value}, env.slots)

    return property(read, write, doc=f"The `{name}` option. A new value holds from the next episode.")


class Curriculum:
    batch: "Batch"
    slots = slice(None)  # those of the batch that are this environment's

    noise = _adjustable("noise")
    tolerance = _adjustable("tolerance")
    replicate = _adjustable("replicate")
