"""The row kernels: SQL functions on a chunk of columns. Arrow and the extension both call these very ones.

Each takes the number of rows, the tuple of its arguments and the column of its results, and gives a place in CAUSES.
None allocates or raises, and none reads the items of a list before it has checked the list.
One whose result holds lists gives every row a span, each right after the one before.
"""
