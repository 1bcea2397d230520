-- As in the last migration, a name that the user may have had first is a placeholder.

COMMENT ON COLUMN edges.border IS 'The length of their shared border, counted in pixel sides. 0 for an edge that is kept only because you wrote on it.';
COMMENT ON COLUMN regionsql_library.next_region_id IS 'The id of the next region or object. It only grows, so no id is reused.';
COMMENT ON COLUMN $region_tags.region_id IS 'A region or an object. NULL for a tag on the whole image.';

ALTER TABLE regions ADD COLUMN $spectrum STRUCT(mean DOUBLE[], std DOUBLE[]);
COMMENT ON COLUMN regions.$spectrum IS 'In a raster: each band''s mean and standard deviation, after its scale and offset. An entry is NULL where the band has no data.';

ALTER TABLE images ADD COLUMN $band_names VARCHAR[];
ALTER TABLE images ADD COLUMN $band_files VARCHAR[];
COMMENT ON COLUMN images.$band_names IS 'For a tile: the name of each entry in its regions'' spectrum.';
COMMENT ON COLUMN images.$band_files IS 'For a tile of a stack: the files after the first, as paths from the first one''s folder.';

ALTER TABLE images ADD COLUMN $file_version VARCHAR;
COMMENT ON COLUMN images.$file_version IS 'For a file by URL its ETag, and for a member of an archive its checksum or its place there. NULL for a plain file.';

ALTER TABLE images ADD COLUMN $xmp STRUCT(keywords VARCHAR[], rating INTEGER, caption VARCHAR, creator VARCHAR, city VARCHAR, rights VARCHAR);
ALTER TABLE images ADD COLUMN $xmp_stamp VARCHAR;
COMMENT ON COLUMN images.$xmp IS 'What its XMP and IPTC say, embedded or in side files. A rating is 0 to 5, or -1 for rejected. NULL if they say none of this.';
COMMENT ON COLUMN images.$xmp_stamp IS 'A digest of the side files that xmp was read with, and checksums that tell what they gave from what you wrote. NULL until it has been read.';

COMMENT ON COLUMN images.taken_at IS 'The capture time on the camera''s clock, from EXIF, XMP or IPTC. In UTC, that of Google Takeout, or a raster''s acquisition time.';
COMMENT ON COLUMN images.$gps_lon IS 'The longitude in degrees east, from EXIF, XMP or Google Takeout.';
COMMENT ON COLUMN images.$gps_lat IS 'The latitude in degrees north, from EXIF, XMP or Google Takeout.';

CREATE TABLE $ingested_sources (
    source VARCHAR NOT NULL,
    is_whole BOOLEAN NOT NULL
);
COMMENT ON TABLE $ingested_sources IS 'What an ingest with no source goes over.';
COMMENT ON COLUMN $ingested_sources.source IS 'A folder, an archive, a prefix in a store, or a pattern.';
COMMENT ON COLUMN $ingested_sources.is_whole IS 'False for a folder of which only some files were given. Then only those are looked at.';

CREATE TABLE $objects (
    region_id BIGINT PRIMARY KEY,
    image_id BIGINT NOT NULL,
    label INTEGER NOT NULL,
    mask_value BIGINT,
    area DOUBLE NOT NULL,
    cx DOUBLE NOT NULL,
    cy DOUBLE NOT NULL,
    xmin DOUBLE NOT NULL,
    ymin DOUBLE NOT NULL,
    xmax DOUBLE NOT NULL,
    ymax DOUBLE NOT NULL,
    spread_x DOUBLE NOT NULL,
    spread_y DOUBLE NOT NULL,
    color VARCHAR NOT NULL,
    contrast DOUBLE NOT NULL,
    directionality DOUBLE NOT NULL,
    orientation DOUBLE NOT NULL,
    peano INTEGER NOT NULL,
    peano_level INTEGER NOT NULL,
    neighbors INTEGER[] NOT NULL,
    nearby INTEGER[] NOT NULL,
    enclosed_by INTEGER[] NOT NULL,
    lon DOUBLE,
    lat DOUBLE,
    area_m2 DOUBLE,
    outline BLOB,
    adcs STRUCT(shades STRUCT(l FLOAT, u FLOAT, v FLOAT, share FLOAT)[], self DOUBLE, sketch FLOAT[]) NOT NULL,
    texture STRUCT(mcm UTINYINT[], cues UTINYINT[]) NOT NULL,
    $meaning STRUCT(model INTEGER, vector TINYINT[], best FLOAT),
    $subject VARCHAR,
    $class VARCHAR,
    $tile_frame STRUCT(id BIGINT, x BIGINT, y BIGINT, width INTEGER, height INTEGER, touching BIGINT[], nearby BIGINT[]),
    $spectrum STRUCT(mean DOUBLE[], std DOUBLE[]),
    layer VARCHAR NOT NULL,
    score DOUBLE,
    iscrowd BOOLEAN NOT NULL,
    object_mask STRUCT(x INTEGER, y INTEGER, width INTEGER, height INTEGER, pixels BIGINT, edges INTEGER[]) NOT NULL,
    object_links STRUCT(encloses INTEGER[], encloses_across BIGINT[], enclosed_across BIGINT[]) NOT NULL,
    as_given STRUCT(by_hand BOOLEAN, layer VARCHAR, name VARCHAR, category_id BIGINT, box DOUBLE[], area DOUBLE, polygons DOUBLE[][]) NOT NULL
);
COMMENT ON TABLE $objects IS 'A whole thing, with a mask of its own. It lies over the regions, and may overlap other objects.';
COMMENT ON COLUMN $objects.region_id IS 'From the same sequence as the regions'', so whatever takes a region''s id takes this.';
COMMENT ON COLUMN $objects.image_id IS 'The image that holds it. In a raster it may reach into other tiles, and its geometry then lies outside 0 to 1.';
COMMENT ON COLUMN $objects.label IS 'Its number in the image, from $object_labels, so that no region has it.';
COMMENT ON COLUMN $objects.mask_value IS 'Its annotation''s id in COCO, its line in YOLO, or its place in a stack.';
COMMENT ON COLUMN $objects.neighbors IS 'The labels of the regions and objects that it touches or overlaps.';
COMMENT ON COLUMN $objects.nearby IS 'The labels of the regions and objects that it is near.';
COMMENT ON COLUMN $objects.enclosed_by IS 'The labels of the regions and objects that it is inside.';
COMMENT ON COLUMN $objects.$meaning IS 'Its embedding, from a closer look than a region gets. NULL until embed has made it.';
COMMENT ON COLUMN $objects.$class IS 'The name that the detector or the annotation gave it. One that you set is kept.';
COMMENT ON COLUMN $objects.$tile_frame IS 'As in regions, with the ids of the objects that it meets too.';
COMMENT ON COLUMN $objects.layer IS 'The name of its layer.';
COMMENT ON COLUMN $objects.score IS 'How sure the model was of it. NULL if none said.';
COMMENT ON COLUMN $objects.iscrowd IS 'Whether it was annotated as a crowd: many things under one mask.';
COMMENT ON COLUMN $objects.object_mask IS 'Its box and area in the image''s pixels, and where its runs start and end, as row × (width + 1) + column in that box.';
COMMENT ON COLUMN $objects.object_links IS 'For inside: the labels of what it encloses, and the ids in other tiles of what it encloses and is inside.';
COMMENT ON COLUMN $objects.as_given IS 'How it came in, and into which layer, for exports to give back. The polygons are empty for what was only a box. An edit that moves it drops its shapes.';
COMMENT ON COLUMN $objects.area IS 'As in regions.';
COMMENT ON COLUMN $objects.cx IS 'As in regions.';
COMMENT ON COLUMN $objects.cy IS 'As in regions.';
COMMENT ON COLUMN $objects.xmin IS 'As in regions.';
COMMENT ON COLUMN $objects.ymin IS 'As in regions.';
COMMENT ON COLUMN $objects.xmax IS 'As in regions.';
COMMENT ON COLUMN $objects.ymax IS 'As in regions.';
COMMENT ON COLUMN $objects.spread_x IS 'As in regions.';
COMMENT ON COLUMN $objects.spread_y IS 'As in regions.';
COMMENT ON COLUMN $objects.color IS 'As in regions.';
COMMENT ON COLUMN $objects.contrast IS 'As in regions.';
COMMENT ON COLUMN $objects.directionality IS 'As in regions.';
COMMENT ON COLUMN $objects.orientation IS 'As in regions.';
COMMENT ON COLUMN $objects.peano IS 'As in regions.';
COMMENT ON COLUMN $objects.peano_level IS 'As in regions.';
COMMENT ON COLUMN $objects.lon IS 'As in regions.';
COMMENT ON COLUMN $objects.lat IS 'As in regions.';
COMMENT ON COLUMN $objects.area_m2 IS 'As in regions.';
COMMENT ON COLUMN $objects.outline IS 'As in regions.';
COMMENT ON COLUMN $objects.adcs IS 'As in regions.';
COMMENT ON COLUMN $objects.texture IS 'As in regions.';
COMMENT ON COLUMN $objects.$subject IS 'As in regions.';
COMMENT ON COLUMN $objects.$spectrum IS 'As in regions.';

CREATE TABLE $object_layers (
    layer VARCHAR NOT NULL,
    step INTEGER NOT NULL,
    detector STRUCT(model VARCHAR, anything BOOLEAN, conditions VARCHAR[]),
    categories STRUCT(id BIGINT, name VARCHAR, supercategory VARCHAR)[] NOT NULL
);
COMMENT ON TABLE $object_layers IS 'A layer of objects.';
COMMENT ON COLUMN $object_layers.layer IS 'Its name.';
COMMENT ON COLUMN $object_layers.step IS 'Counts the layers in the order of their making.';
COMMENT ON COLUMN $object_layers.detector IS 'If detect fills it: the model, and each where that it was given, for later ingests.';
COMMENT ON COLUMN $object_layers.categories IS 'The classes that its files or its model list, with their ids.';

CREATE TABLE $layer_images (
    image_id BIGINT NOT NULL,
    layer VARCHAR NOT NULL,
    source VARCHAR,
    given_id BIGINT,
    given_name VARCHAR
);
COMMENT ON TABLE $layer_images IS 'An image that a layer covers, also if it has no object there.';
COMMENT ON COLUMN $layer_images.image_id IS 'The image.';
COMMENT ON COLUMN $layer_images.layer IS 'The layer.';
COMMENT ON COLUMN $layer_images.source IS 'The model that looked at it, or a digest of its annotations. It is NULL, "outdated" or "passed over" if it is due for another look.';
COMMENT ON COLUMN $layer_images.given_id IS 'Its id in the COCO file. Of a raster''s tiles, the first has it.';
COMMENT ON COLUMN $layer_images.given_name IS 'Its file_name there.';
