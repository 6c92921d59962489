from .endings import InterruptedReplyError as InterruptedReplyError
from .episode import (
    MODES as MODES,
    Episode as Episode,
    Score as Score,
    Turn as Turn,
)
from .lab_episode import LabEpisode as LabEpisode
from .prompts import describe as describe
from .task_sets import FamilyTasks as FamilyTasks, TaskSet as TaskSet
