"""What a slab task asks for: its `input_params`, checked."""

from collections.abc import Mapping
from typing import Any, NamedTuple, get_type_hints

from chemlab_gym.envs.slab.crystal import Miller
from chemlab_gym.envs.slab.library import entry_for
from chemlab_gym.errors import ChemLabError, refuse_unknown, shown
from chemlab_gym.tools.arguments import kind_of

MAX_MILLER = 9
MAX_SIZES = {"min_slab_size": 200, "vacuum_size": 200, "num_layers": 200}


class SlabRequest(NamedTuple):
    """The slab that a task asks for. Sizes are in ångströms."""

    mp_id: str
    miller_index: Miller
    min_slab_size: float
    vacuum_size: float
    num_layers: int

    @property
    def facet_name(self) -> str:
        return f"({' '.join(map(str, self.miller_index))})"


PARAMETERS = SlabRequest._fields
_KINDS = {name: kind_of(annotation) for name, annotation in get_type_hints(SlabRequest).items()}


def read_params(input_params: Mapping[str, Any]) -> SlabRequest:
    """Check a task's `input_params`, without a structure library or the network. An error names the field."""
    if not isinstance(input_params, Mapping):
        raise ChemLabError(f"input_params must be an object, not {shown(input_params)}")
    refuse_unknown("slab parameter", input_params, PARAMETERS)
    if missing := [name for name in PARAMETERS if name not in input_params]:
        raise ChemLabError(f"missing slab parameter {', '.join(missing)}")
    values = {name: kind.check(input_params[name], name) for name, kind in _KINDS.items()}
    check_cut(values["miller_index"], **{name: values[name] for name in MAX_SIZES})
    entry_for(values["mp_id"])
    return SlabRequest(**values)


def check_cut(miller_index: Miller, **sizes: float) -> None:
    if not 0 < max(map(abs, miller_index)) <= MAX_MILLER:
        raise ChemLabError(f"miller_index must be three integers from -{MAX_MILLER} to {MAX_MILLER}, not all 0")
    for name, size in sizes.items():
        if not 0 < size <= MAX_SIZES[name]:
            raise ChemLabError(f"{name} must be above 0 and at most {MAX_SIZES[name]}, not {shown(size)}")
