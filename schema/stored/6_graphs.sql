CREATE MACRO _rq_look(a, b, color, texture) AS
    color * list_distance(a.color, b.color) / $color_steps + texture * list_distance(a.texture, b.texture) / $texture_steps;
COMMENT ON MACRO _rq_look IS 'Internal: how differently two nodes, or two whole images, look.';

CREATE MACRO _rq_has_look(a) AS len(a.color) = $sketch_size AND list_count(a.color) = $sketch_size
    AND len(a.texture) = $turnless_cues AND list_count(a.texture) = $turnless_cues;
COMMENT ON MACRO _rq_has_look IS 'Internal: whether a node or a whole graph has all its numbers. NULL if a list is.';

CREATE MACRO _rq_sound_graph(g) AS CASE
    WHEN len(g.nodes) NOT BETWEEN 1 AND $max_nodes THEN _rq_fail('malformed graph value: it must have 1 to $max_nodes nodes')
    WHEN NOT _rq_has_look(g) OR len(g.nodes) > len(list_filter(g.nodes, lambda _rq_n: _rq_has_look(_rq_n)))
        THEN _rq_fail('malformed graph value: a color must hold $sketch_size numbers and a texture $turnless_cues')
    WHEN abs(list_sum(list_transform(g.nodes, lambda _rq_n:
        CASE WHEN _rq_n.weight >= 0 AND isfinite(_rq_n.x + _rq_n.y) THEN _rq_n.weight ELSE 9 END
    )) - 1) > $share_tolerance THEN _rq_fail('malformed graph value: its weights must sum to 1, and its places be finite')
    ELSE g.nodes IS NOT NULL
END;
COMMENT ON MACRO _rq_sound_graph IS 'Internal: true, or an error that says what is wrong with a graph value.';

-- `costs` holds a row for each of `xs`. udfs/compare/graph.py explains the terms.
CREATE MACRO _rq_one_way(xs, ys, costs, layout) AS list_transform(
    [list_transform(
        list_transform(xs, lambda _rq_x, _rq_i: {weight: _rq_x.weight, x: _rq_x.x::DOUBLE, y: _rq_x.y::DOUBLE, costs: costs[_rq_i]}),
        lambda _rq_x: {
            weight: _rq_x.weight,
            best: list_sort(list_transform(ys, lambda _rq_y, _rq_j: {
                cost: _rq_x.costs[_rq_j],
                squared: (_rq_y.x - _rq_x.x) * (_rq_y.x - _rq_x.x) + (_rq_y.y - _rq_x.y) * (_rq_y.y - _rq_x.y),
                place: _rq_j,
                dx: _rq_y.x - _rq_x.x,
                dy: _rq_y.y - _rq_x.y
            }))[1]
        }
    )],
    lambda _rq_m: (1 - $whole_share) * list_sum(list_transform(_rq_m, lambda _rq_n: _rq_n.weight * _rq_n.best.cost))
        + layout * list_transform(
            [
                list_sum(list_transform(_rq_m, lambda _rq_n: _rq_n.weight * _rq_n.best.squared))
                - pow(list_sum(list_transform(_rq_m, lambda _rq_n: _rq_n.weight * _rq_n.best.dx)), 2)
                - pow(list_sum(list_transform(_rq_m, lambda _rq_n: _rq_n.weight * _rq_n.best.dy)), 2)
            ],
            lambda _rq_variance: CASE WHEN _rq_variance > 1e-7 THEN sqrt(_rq_variance) ELSE 0 END
        )[1]
)[1];
COMMENT ON MACRO _rq_one_way IS 'Internal: the cost when each node of one graph takes its best partner in the other.';

CREATE MACRO _rq_places(nodes) AS list_transform(nodes, lambda _rq_n: {weight: _rq_n.weight, x: _rq_n.x, y: _rq_n.y});
COMMENT ON MACRO _rq_places IS 'Internal: nodes without their looks.';

CREATE MACRO _rq_graph_dist(a, b, color, texture, layout) AS list_transform(
    list_transform(
        [{a: a::$graph_type, b: b::$graph_type, color: color, texture: texture, layout: layout}],
        lambda _rq_p: CASE WHEN _rq_sound_graph(_rq_p.a) AND _rq_sound_graph(_rq_p.b) THEN {
            whole: _rq_look(_rq_p.a, _rq_p.b, _rq_p.color, _rq_p.texture),
            xs: _rq_places(_rq_p.a.nodes),
            ys: _rq_places(_rq_p.b.nodes),
            layout: _rq_p.layout,
            costs: list_transform(_rq_p.a.nodes, lambda _rq_x:
                list_transform(_rq_p.b.nodes, lambda _rq_y: _rq_look(_rq_x, _rq_y, _rq_p.color, _rq_p.texture)))
        } END
    ),
    lambda _rq_g: $whole_share * _rq_g.whole + list_sum(list_transform(
        [
            {xs: _rq_g.xs, ys: _rq_g.ys, costs: _rq_g.costs},
            {xs: _rq_g.ys, ys: _rq_g.xs, costs: list_transform(range(1, len(_rq_g.ys) + 1), lambda _rq_j:
                list_transform(_rq_g.costs, lambda _rq_row: _rq_row[_rq_j]))}
        ],
        lambda _rq_way: _rq_one_way(_rq_way.xs, _rq_way.ys, _rq_way.costs, _rq_g.layout)
    )) / 2
)[1];
COMMENT ON MACRO _rq_graph_dist IS 'Internal: graph_dist, with checked weights.';

CREATE MACRO graph_dist(a, b, color := $graph_color, texture := $graph_texture, layout := $graph_layout) AS _rq_graph_dist(
    a, b, _rq_weighted('color', color, 1), _rq_weighted('texture', texture, 1), _rq_weighted('layout', layout, 1)
);
COMMENT ON MACRO graph_dist IS 'The distance between two images'' graph values. Every region of each takes its best partner in the other; layout weighs how far the partners'' arrangement differs.';
