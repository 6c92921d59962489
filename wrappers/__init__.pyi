from .aids import TrainingAids as TrainingAids, VectorTrainingAids as VectorTrainingAids
from .sb3 import make_sb3_vec_env as make_sb3_vec_env
from .text import SingleTurnWrapper as SingleTurnWrapper, TextWrapper as TextWrapper, ToolWrapper as ToolWrapper
