"""The assignment of least cost, by shortest augmenting paths (Jonker and Volgenant). It allocates nothing."""

import numpy as np

from ..compiled import lean_kernel
from ..values import MAX_NODES
from .lanes import on_stack

FREE = -1
_numbers, _places = on_stack(np.float64, MAX_NODES), on_stack(np.int64, MAX_NODES)
_flags = on_stack(np.bool_, MAX_NODES)


@lean_kernel
def assign(costs: np.ndarray, rows: int, columns: int, column_of: np.ndarray, row_of: np.ndarray) -> None:
    """Give each row a column of its own, and leave the others FREE. rows <= columns <= MAX_NODES.

    Costs that are not finite get some assignment too.
    """
    row_prices, column_prices = _numbers(), _numbers()
    distances, reached_from, is_settled = _numbers(), _places(), _flags()
    for column in range(columns):
        row_of[column], column_prices[column] = FREE, 0.0
    for new in range(rows):
        for column in range(columns):
            distances[column], reached_from[column], is_settled[column] = np.inf, new, False
        column_of[new], row_prices[new] = FREE, 0.0

        # Dijkstra's search from the new row, through taken columns and their rows, to a free column.
        row, length, nearest = new, 0.0, FREE
        while row != FREE:
            nearest = FREE
            for column in range(columns):
                if not is_settled[column]:
                    through = length + costs[row, column] - row_prices[row] - column_prices[column]
                    if through < distances[column]:
                        distances[column], reached_from[column] = through, row
                    if nearest == FREE or distances[column] < distances[nearest]:
                        nearest = column
            is_settled[nearest], length, row = True, distances[nearest], row_of[nearest]

        row_prices[new] += length
        for column in range(columns):
            if is_settled[column] and row_of[column] != FREE:
                row_prices[row_of[column]] += length - distances[column]
                column_prices[column] -= length - distances[column]
        while nearest != FREE:  # Each row on the path moves on by one column.
            row = reached_from[nearest]
            row_of[nearest] = row
            column_of[row], nearest = nearest, column_of[row]
