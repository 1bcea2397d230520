-- DuckDB binds a macro when it is made. These let the public lookups be made while no library is attached.

CREATE MACRO _rq_use_this_library_first_region(library, id) AS NULL;
CREATE MACRO _rq_use_this_library_first_image(library, id) AS NULL;
CREATE MACRO _rq_use_this_library_first_similar_regions(library, id, k, $weight_names, max_area_diff, max_centroid_dist) AS TABLE SELECT 1;
CREATE MACRO _rq_use_this_library_first_similar_images(library, id, k, color, texture, layout, candidates) AS TABLE SELECT 1;
