-- These shadow the stored macros, also inside views and other macros, and hand the work to the row kernels of
-- udfs/functions.py: as native functions where the extension is loaded, and otherwise through Arrow.

CREATE OR REPLACE TEMP MACRO _rq_adcs_dist(a, b) AS
    ${kernel}adcs_dist(a.shades::$shades_type, a.self::DOUBLE, b.shades::$shades_type, b.self::DOUBLE);
CREATE OR REPLACE TEMP MACRO _rq_mcm_dist(a, b) AS ${kernel}mcm_dist(a.mcm::UTINYINT[], b.mcm::UTINYINT[]);
CREATE OR REPLACE TEMP MACRO _rq_texture_dist(a, b) AS ${kernel}texture_dist(a.cues::UTINYINT[], b.cues::UTINYINT[]);
CREATE OR REPLACE TEMP MACRO _rq_spectrum_dist(a, b) AS ${kernel}spectrum_dist(a::$spectrum_type, b::$spectrum_type);
CREATE OR REPLACE TEMP MACRO _rq_graph_dist(a, b, color, texture, layout) AS
    ${kernel}graph_dist(a::$graph_type, b::$graph_type, color::DOUBLE, texture::DOUBLE, layout::DOUBLE);
CREATE OR REPLACE TEMP MACRO graph_match(a, b, color := $graph_color, texture := $graph_texture, layout := $graph_layout) AS
    ${kernel}graph_match(
        a::$graph_type, b::$graph_type,
        _rq_weighted('color', color, 1), _rq_weighted('texture', texture, 1), _rq_weighted('layout', layout, 1)
    );
CREATE OR REPLACE TEMP MACRO _rq_iou(a, b) AS ${kernel}iou(
    {x: a.x + a.mask.x, y: a.y + a.mask.y, width: a.mask.width, pixels: a.mask.pixels, edges: a.mask.edges},
    {x: b.x + b.mask.x, y: b.y + b.mask.y, width: b.mask.width, pixels: b.mask.pixels, edges: b.mask.edges}
);

CREATE OR REPLACE TEMP MACRO _rq_hex(l, u, v) AS ${kernel}hex_color(l::FLOAT, u::FLOAT, v::FLOAT);
CREATE OR REPLACE TEMP MACRO _rq_color_name(color) AS coalesce(${kernel}hex_name(color::VARCHAR), _rq_term(_rq_rgb(color)));
CREATE OR REPLACE TEMP MACRO _rq_share_named(shades, term) AS
    round(${kernel}share_named(shades::$shades_type, (list_position($color_terms, term) - 1)::INTEGER), 6);
CREATE OR REPLACE TEMP MACRO _rq_share_around(shades, target, reach) AS
    round(${kernel}share_near(shades::$shades_type, target[1], target[2], target[3], reach), 6);
CREATE OR REPLACE TEMP MACRO _rq_meaning_dist(a, b, neither) AS
    ${kernel}meaning_dist(a::$meaning_type, b::$meaning_type, neither::DOUBLE);
