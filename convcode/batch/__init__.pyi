from .job import Job as Job
from .job import Outcome as Outcome
from .job import Result as Result
from .job import Task as Task
from .runner import Summary as Summary
from .runner import run as run
