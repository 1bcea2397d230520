"""Outlines from corners, against the union of their pixels."""

import numpy as np
import pytest
import shapely
from helpers import random_labels

from regionsql.udfs.describe.outlines import multipolygons
from regionsql.udfs.describe.tracing import all_corners, corners_of, trace, with_short_sides
from regionsql.udfs.records import starts_of


def pixels(mask, scale=1, left=0, top=0):
    ys, xs = np.nonzero(mask)
    return list(shapely.box(left + scale * xs, top + scale * ys, left + scale * (xs + 1), top + scale * (ys + 1)))


def traced(corners, groups):
    return trace(corners, np.concatenate(groups), starts_of([len(each) for each in groups]))


def assert_same(found, boxes):
    expected = shapely.union_all(boxes)
    assert found.is_valid and (found.equals(expected) or (found.is_empty and not boxes))
    assert len(found.geoms) == len(shapely.get_parts(expected))
    assert found.equals_exact(shapely.orient_polygons(found), 0)


@pytest.mark.parametrize("seed", range(12))
def test_noise_with_its_holes_islands_and_touching_corners(seed):
    random = np.random.default_rng(seed)
    labels = random.integers(-1, 4, random.integers(1, 26, 2))
    groups = [[0], [3], [4], [0, 1], [2, 0, 1], [0, 1, 2, 3]]
    for group, found in zip(groups, multipolygons(traced(corners_of(labels, range(5)), groups)), strict=True):
        assert_same(found, pixels(np.isin(labels, group)))


def test_a_hole_belongs_to_the_ring_just_around_it():
    labels = np.abs(np.indices((17, 17)) - 8).max(axis=0) % 2
    [found] = multipolygons(traced(corners_of(labels, [0]), [[0]]))
    assert_same(found, pixels(labels == 0))
    assert [len(each.interiors) for each in found.geoms] == [1, 1, 1, 1, 0]


@pytest.mark.parametrize("seed", range(6))
def test_tiles_of_different_scales_join_along_their_seams(seed):
    random, parts, boxes = np.random.default_rng(seed), [], []
    for side, scale, left, top in ((8, 2, 0, 0), (16, 1, 16, 3), (10, 1.5, 1, 16)):
        labels = (random.random((side, side)) < 0.7).astype(int)
        corners = corners_of(labels, [1])
        parts.append(corners._replace(points=corners.points * scale + (left, top)))
        boxes += pixels(labels, scale, left, top)
    [found] = multipolygons(traced(all_corners(parts), [[0, 1, 2]]))
    assert_same(found, boxes)


def test_sides_are_cut_as_shapely_cuts_them():
    shapes, longest = traced(corners_of(random_labels(0), range(3)), [[0], [1, 2]]), np.array([1.5, 4])
    expected = shapely.segmentize(multipolygons(shapes), longest)
    found = multipolygons(with_short_sides(shapes, longest))
    assert shapely.is_valid(found).all()
    assert shapely.get_coordinates(found) == pytest.approx(shapely.get_coordinates(expected))
