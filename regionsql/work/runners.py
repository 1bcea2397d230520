"""Choosing where jobs run."""

from contextlib import closing

from .clients import Scheduler
from .cluster import Cluster
from .jobs import InProcess, Job, Outcome, Runner, Work
from .pool import Pool


def running(work: Work[Job, Outcome], workers: int, scheduler: Scheduler) -> closing[Runner[Job, Outcome]]:
    """On the Dask cluster of that address or Client, or else in so many processes, or with none in this one."""
    return closing(Cluster(work, scheduler) if scheduler else Pool(work, workers) if workers else InProcess(work))
