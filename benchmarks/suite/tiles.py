"""Tile maps. The tag of a tile is the index of its symbol in `SYMBOLS`."""

from functools import cache

import numpy as np

SYMBOLS = ".#GX!cID"
FLOOR, WALL, GOAL, EXIT, HAZARD, COIN, ITEM, DOOR = range(len(SYMBOLS))

TileMap = tuple[str, ...]  # Rows with a border of walls. Characters not in SYMBOLS are floor.


@cache
def parse_map(rows: TileMap) -> np.ndarray:
    """Return the tags of `rows` as uint8 [height, width]."""
    return np.array([[max(SYMBOLS.find(c), FLOOR) for c in row] for row in rows], np.uint8)


@cache
def find_cells(rows: TileMap, symbol: str) -> list[tuple[int, int]]:
    """Return the (x, y) of each cell that contains `symbol`."""
    return [(x, y) for y, row in enumerate(rows) for x, c in enumerate(row) if c == symbol]


@cache
def compute_distances(rows: TileMap, symbol: str) -> dict[tuple[int, int], int]:
    """Return each cell's path length to the nearest `symbol`, avoiding walls and hazards."""
    queue = list(find_cells(rows, symbol))
    distances = dict.fromkeys(queue, 0)
    for x, y in queue:
        for neighbor in (x + 1, y), (x - 1, y), (x, y + 1), (x, y - 1):
            if neighbor not in distances and rows[neighbor[1]][neighbor[0]] not in "#!":
                distances[neighbor] = distances[x, y] + 1
                queue.append(neighbor)
    return distances
