"""Running any kind of job over images: here, in a pool of processes, or on a cluster.

The caller sees what is pending and makes jobs of it. A `Runner` does its `Work` on each, and a `BatchWriter` commits the
outcomes. What is committed is no longer pending, so a run that was stopped goes on by being started again.
"""
