-- DuckDB binds a macro when it is made, so these stand in until their callers have been made. The lookups would
-- need a library to be attached, and the colours would be bound again for each caller, which slows the shell's start.
-- DuckDB 1.4 cannot make a caller of _rq_needs_python at all.

CREATE MACRO _rq_needs_python(name, argument) AS NULL;
CREATE MACRO _rq_luv(color) AS NULL::FLOAT[];
CREATE MACRO _rq_rgb(color) AS NULL::DOUBLE[];
CREATE MACRO _rq_any_region(library, id) AS NULL;
CREATE MACRO _rq_any_object(library, id) AS NULL;
CREATE MACRO _rq_any_phrase(library, text) AS NULL;
CREATE MACRO _rq_any_band_places(library, name) AS NULL::STRUCT(fault VARCHAR, runs STRUCT(bands BIGINT, first BIGINT, place INTEGER)[]);
CREATE MACRO _rq_any_image(library, id) AS NULL;
CREATE MACRO _rq_use_this_library_first_similar_regions(library, id, k, $weight_names, max_area_diff, max_centroid_dist) AS TABLE SELECT 1;
CREATE MACRO _rq_use_this_library_first_similar_images(library, id, k, color, texture, layout, candidates, meaning) AS TABLE SELECT 1;
