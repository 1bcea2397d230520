"""The tables as arrays in memory, the kernels that search them, and how they stay true."""
