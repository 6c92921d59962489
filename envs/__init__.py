"""One module per family of laboratories. Its line below makes it built in, and gives its place in `families()`."""

import gymnasium as gym

from chemlab_gym import registry
from chemlab_gym.gyms.registration import register_built_ins

# isort: off
from chemlab_gym.envs.uvvis import UVVisEnv as UVVisEnv
from chemlab_gym.envs.kinetics import KineticsEnv as KineticsEnv
from chemlab_gym.envs.arrhenius import ArrheniusEnv as ArrheniusEnv
from chemlab_gym.envs.buffer import BufferEnv as BufferEnv
from chemlab_gym.envs.uvvis_real import UVVisRealEnv as UVVisRealEnv
from chemlab_gym.envs.kinetics_real import KineticsRealEnv as KineticsRealEnv
from chemlab_gym.envs.arrhenius_real import ArrheniusRealEnv as ArrheniusRealEnv
from chemlab_gym.envs.buffer_real import BufferRealEnv as BufferRealEnv
from chemlab_gym.envs.titration import TitrationEnv as TitrationEnv
from chemlab_gym.envs.enzyme import EnzymeEnv as EnzymeEnv
from chemlab_gym.envs.rate_law import RateLawEnv as RateLawEnv
from chemlab_gym.envs.mechanism import MechanismEnv as MechanismEnv
from chemlab_gym.envs.network import NetworkEnv as NetworkEnv
from chemlab_gym.envs.process import ProcessEnv as ProcessEnv
# isort: on

register_built_ins([value for value in globals().values() if isinstance(value, type)])

registry.named_tasks["slab"] = registry.NamedTasks(
    "slab", "ChemLab/Slab-v0", "Crystal slabs, cut with tools", "chemlab_gym.envs.slab:SlabTasks"
)
gym.register("ChemLab/Slab-v0", "chemlab_gym.envs.slab:SlabEnv", order_enforce=False, disable_env_checker=True)
