-- Each hands on the id of its library, since DuckDB looks for its inner macro in the caller's catalog.

CREATE MACRO region(id) AS ${lookup}region($library, id);
COMMENT ON MACRO region IS 'The region or the object with this id, as a struct that has the columns of regions. An unknown id is an error.';

CREATE MACRO object(id) AS ${lookup}object($library, id);
COMMENT ON MACRO object IS 'The row of objects with this id, as a struct. An unknown id is an error.';

CREATE MACRO image(id) AS ${lookup}image($library, id);
COMMENT ON MACRO image IS 'The row of images with this id, as a struct. An unknown id is an error.';

CREATE MACRO similar_regions(id, k := 20, $weight_parameters, max_area_diff := NULL, max_centroid_dist := NULL) AS TABLE
FROM _rq_use_this_library_first_similar_regions($library, id, k, $weight_names, max_area_diff, max_centroid_dist);
COMMENT ON MACRO TABLE similar_regions IS 'The k regions nearest to a region by region_dist, itself included, as (region_id, image_id, path, distance). The thresholds leave out regions too different in area or position.';

CREATE MACRO similar_images(
    id, k := 20, color := $graph_color, texture := $graph_texture, layout := $graph_layout, candidates := NULL,
    meaning := $scene_meaning_weight
) AS TABLE
FROM _rq_use_this_library_first_similar_images($library, id, k, color, texture, layout, candidates, meaning);
COMMENT ON MACRO TABLE similar_images IS 'The k images nearest to an image by graph_dist, plus the weighted distance of scene_meaning once it is embedded, itself included, as (image_id, path, distance). With candidates, only that many of the best by appearance are ranked with layout.';

CREATE MACRO band(region, name) AS _rq_band(_rq_spectrum_in(region), _rq_image_in(region), ${lookup}band_places($library, name), name);
COMMENT ON MACRO band IS 'A region row''s mean in the band of this name, in any case, or of this number, from 1. NULL where it has no spectrum or its raster has no such band. A band that none of the library''s rasters has is an error. What region_of gives has its bands by number only.';

CREATE MACRO phrase(text) AS ${lookup}phrase($library, text);
COMMENT ON MACRO phrase IS 'The embedding of some words. Python takes any. The stock shell takes those in the table phrases, in any case.';

CREATE MACRO shows(region, text) AS _rq_shows(_rq_meaning_in(region, 'meaning', 'area'), ${lookup}phrase($library, text));
COMMENT ON MACRO shows IS 'Whether a region row shows what a phrase names. NULL for a region that has no embedding yet.';
