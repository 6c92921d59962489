"""Tasks that users write: a JSON file, and their own tools and scorer."""

from chemlab_gym.tasks.files import TaskFile, load_tasks, supplied_by
from chemlab_gym.text.task_envs import TaskEnv
from chemlab_gym.text.tool_task import Scorer, ScorerError, ToolEpisode, ToolTask

__all__ = ["Scorer", "ScorerError", "TaskEnv", "TaskFile", "ToolEpisode", "ToolTask", "load_tasks", "supplied_by"]
