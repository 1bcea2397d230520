"""Running a job over images: here, in a pool of processes, or on a cluster."""
