-- A user may have had any of the new names first, so each is a placeholder: see format/layout.py.
-- format/additions.py lists them, with the values that older rows get after this script.

ALTER TABLE regionsql_library ADD COLUMN macro_version INTEGER DEFAULT 1;
ALTER TABLE regionsql_library ADD COLUMN renamed VARCHAR[] DEFAULT [];
COMMENT ON COLUMN regionsql_library.macro_version IS 'The version of the stored macros. Opening for writing renews older ones.';
COMMENT ON COLUMN regionsql_library.macros IS 'The macros that regionsql made, and may renew.';
COMMENT ON COLUMN regionsql_library.renamed IS 'Names that were yours before regionsql wanted them. Its own then start with regionsql_.';

COMMENT ON COLUMN images.image_id IS 'Stays the same while the picture does, and is never reused.';
COMMENT ON COLUMN regions.region_id IS 'Stays the same while the picture and the region''s place in it do, and is never reused.';

ALTER TABLE images ADD COLUMN $gps_lon DOUBLE;
ALTER TABLE images ADD COLUMN $gps_lat DOUBLE;
COMMENT ON COLUMN images.$gps_lon IS 'The longitude in EXIF, in degrees east.';
COMMENT ON COLUMN images.$gps_lat IS 'The latitude in EXIF, in degrees north.';

CREATE TABLE $ingested_folders (
    path VARCHAR NOT NULL,
    exclude VARCHAR[] NOT NULL
);
COMMENT ON TABLE $ingested_folders IS 'A folder that was ingested, or a drive or link in one. prune never removes a whole one unasked.';
COMMENT ON COLUMN $ingested_folders.path IS 'Absolute, as in images.path.';
COMMENT ON COLUMN $ingested_folders.exclude IS 'The patterns that its ingests pass over.';

CREATE TABLE $former_paths (
    image_id BIGINT NOT NULL,
    path VARCHAR NOT NULL,
    step INTEGER NOT NULL
);
COMMENT ON TABLE $former_paths IS 'Where an image lay before its folder went out of reach. A file that returns there gets its ids back.';
COMMENT ON COLUMN $former_paths.image_id IS 'The image, or a raster''s first tile.';
COMMENT ON COLUMN $former_paths.path IS 'As in images.path.';
COMMENT ON COLUMN $former_paths.step IS 'Counts the image''s moves, so the lowest is its first home.';

ALTER TABLE images ADD COLUMN $scene_adcs STRUCT(shades STRUCT(l FLOAT, u FLOAT, v FLOAT, share FLOAT)[], self DOUBLE, sketch FLOAT[]);
COMMENT ON COLUMN images.$scene_adcs IS 'The colour shades of the whole image, for adcs_dist and color_share.';

ALTER TABLE regions ADD COLUMN $meaning STRUCT(model INTEGER, vector TINYINT[], best FLOAT);
ALTER TABLE regions ADD COLUMN $subject VARCHAR;
ALTER TABLE images ADD COLUMN $scene_meaning STRUCT(model INTEGER, vector TINYINT[], best FLOAT);
COMMENT ON COLUMN regions.$meaning IS 'Its embedding, for meaning_dist and shows. NULL until embed has made it.';
COMMENT ON COLUMN regions.$subject IS 'The word of the vocabulary that fits it best, if the model knows words.';
COMMENT ON COLUMN images.$scene_meaning IS 'The embedding of the whole image.';

CREATE TABLE $meaning_model (
    model INTEGER NOT NULL,
    name VARCHAR NOT NULL
);
COMMENT ON TABLE $meaning_model IS 'The model that made the embeddings: one row, or none before embed.';
COMMENT ON COLUMN $meaning_model.model IS 'A digest of its weights, which each of its embeddings carries.';
COMMENT ON COLUMN $meaning_model.name IS 'Its name on the hub, its folder, or the name of your function.';

CREATE TABLE $phrases (
    text VARCHAR NOT NULL,
    vector TINYINT[],
    in_vocabulary BOOLEAN NOT NULL
);
COMMENT ON TABLE $phrases IS 'The phrases that work with no model: the vocabulary, and those that you save.';
COMMENT ON COLUMN $phrases.text IS 'In lower case, with single spaces.';
COMMENT ON COLUMN $phrases.vector IS 'NULL while the model knows no words.';
COMMENT ON COLUMN $phrases.in_vocabulary IS 'Whether regions.subject may say it.';

CREATE TABLE $region_tags (
    image_id BIGINT NOT NULL,
    region_id BIGINT,
    tag VARCHAR NOT NULL
);
COMMENT ON TABLE $region_tags IS 'What you have tagged. A tag lasts as long as its id does.';
COMMENT ON COLUMN $region_tags.image_id IS 'The image, or the one that holds the region.';
COMMENT ON COLUMN $region_tags.region_id IS 'NULL for a tag on the whole image.';
COMMENT ON COLUMN $region_tags.tag IS 'As you wrote it, less the spaces around it.';

ALTER TABLE regions ADD COLUMN $class VARCHAR;
COMMENT ON COLUMN regions.$class IS 'The name that an annotation file, or the option classes, gave it.';

ALTER TABLE regions ADD COLUMN $tile_frame STRUCT(id BIGINT, x BIGINT, y BIGINT, width INTEGER, height INTEGER, touching BIGINT[], nearby BIGINT[]);
COMMENT ON COLUMN regions.$tile_frame IS 'For a tile that adjoins others: its frame in the pixels of them all, and the ids of the regions that it meets there.';
COMMENT ON COLUMN edges.image_id IS 'The image that holds src. In a raster, dst may lie in the next tile.';
