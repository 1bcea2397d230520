-- There are no foreign keys: DuckDB's would forbid replacing an image in one transaction.
-- `regionsql check` verifies the references.

CREATE TABLE regionsql_library (
    format_version INTEGER NOT NULL,
    library_id VARCHAR NOT NULL,
    next_image_id BIGINT NOT NULL,
    next_region_id BIGINT NOT NULL,
    macros VARCHAR[] NOT NULL
);
COMMENT ON TABLE regionsql_library IS 'One row that describes this library.';
COMMENT ON COLUMN regionsql_library.format_version IS 'The last migration applied.';
COMMENT ON COLUMN regionsql_library.library_id IS 'A random name that ties the macros to this library''s tables.';
COMMENT ON COLUMN regionsql_library.next_image_id IS 'The next image''s id. It only grows, so no id is reused.';
COMMENT ON COLUMN regionsql_library.next_region_id IS 'The next region''s id. It only grows, so no id is reused.';
COMMENT ON COLUMN regionsql_library.macros IS 'The macros that regionsql made, and may renew in a migration.';
INSERT INTO regionsql_library VALUES (1, '$library_id', 1, 1, []);

CREATE TABLE ingest_settings (
    name VARCHAR NOT NULL,
    value VARCHAR NOT NULL
);
COMMENT ON TABLE ingest_settings IS 'How the images were analysed. Later ingests reuse it.';
COMMENT ON COLUMN ingest_settings.name IS 'An option of ingest, such as granularity.';
COMMENT ON COLUMN ingest_settings.value IS 'Its value, as JSON.';

CREATE TABLE images (
    image_id BIGINT PRIMARY KEY,
    path VARCHAR NOT NULL,
    width INTEGER NOT NULL,
    height INTEGER NOT NULL,
    taken_at TIMESTAMP,
    camera VARCHAR,
    file_size BIGINT NOT NULL,
    modified_ns BIGINT,
    content_hash VARCHAR NOT NULL,
    mask_hash VARCHAR,
    side_hash VARCHAR,
    missing BOOLEAN NOT NULL,
    tile_x INTEGER,
    tile_y INTEGER,
    crs VARCHAR,
    transform DOUBLE[],
    stretch STRUCT(bands INTEGER[], low DOUBLE, high DOUBLE),
    graph STRUCT(
        color UTINYINT[],
        texture UTINYINT[],
        nodes STRUCT(label INTEGER, weight FLOAT, x FLOAT, y FLOAT, color UTINYINT[], texture UTINYINT[])[]
    ) NOT NULL
);
COMMENT ON TABLE images IS 'An image, or a tile of a raster.';
COMMENT ON COLUMN images.image_id IS 'Stays the same while the file''s content does, and is never reused.';
COMMENT ON COLUMN images.path IS 'The absolute path, or the name given with a blob. A byte that is not UTF-8 is written \xNN.';
COMMENT ON COLUMN images.width IS 'In original pixels, upright.';
COMMENT ON COLUMN images.height IS 'In original pixels, upright.';
COMMENT ON COLUMN images.taken_at IS 'The capture time in EXIF, on the camera''s clock.';
COMMENT ON COLUMN images.camera IS 'The make and model in EXIF.';
COMMENT ON COLUMN images.file_size IS 'In bytes.';
COMMENT ON COLUMN images.modified_ns IS 'When the file last changed, in nanoseconds since 1970. NULL for a blob.';
COMMENT ON COLUMN images.content_hash IS 'The SHA-256 of the file, in hex. Copies share it.';
COMMENT ON COLUMN images.mask_hash IS 'The SHA-256 of the mask that gave its regions, if one did.';
COMMENT ON COLUMN images.side_hash IS 'A digest of the raster''s side files, such as its world file, if it has any.';
COMMENT ON COLUMN images.tile_x IS 'For a tile: its left edge in the raster''s pixels. NULL for a photo.';
COMMENT ON COLUMN images.tile_y IS 'For a tile: its top edge in the raster''s pixels. NULL for a photo.';
COMMENT ON COLUMN images.crs IS 'The raster''s coordinate reference system.';
COMMENT ON COLUMN images.transform IS '[a, b, c, d, e, f]: the tile''s pixel (x, y) lies at (ax + by + c, dx + ey + f) in the CRS.';
COMMENT ON COLUMN images.stretch IS 'The raster''s bands that were shown, and the samples that became black and white.';
COMMENT ON COLUMN images.graph IS 'The look of the whole and of its largest regions, with their places, for graph_dist.';
COMMENT ON COLUMN images.missing IS 'True when the last ingest of its folder did not find the file.';

CREATE TABLE regions (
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
    texture STRUCT(mcm UTINYINT[], cues UTINYINT[]) NOT NULL
);
COMMENT ON TABLE regions IS 'A region of an image. Geometry is in fractions of the image, from the top left.';
COMMENT ON COLUMN regions.region_id IS 'Stays the same while the file''s content does, and is never reused.';
COMMENT ON COLUMN regions.image_id IS 'The image that holds it.';
COMMENT ON COLUMN regions.label IS 'Its number in the image''s label map, from 0, largest first.';
COMMENT ON COLUMN regions.mask_value IS 'Its value in the user''s mask: an index, a grey level, or a colour as 0xRRGGBB.';
COMMENT ON COLUMN regions.area IS 'Its share of the image.';
COMMENT ON COLUMN regions.cx IS 'The centroid: 0 at the left, 1 at the right.';
COMMENT ON COLUMN regions.cy IS 'The centroid: 0 at the top, 1 at the bottom.';
COMMENT ON COLUMN regions.xmin IS 'The left of its box.';
COMMENT ON COLUMN regions.ymin IS 'The top of its box.';
COMMENT ON COLUMN regions.xmax IS 'The right of its box.';
COMMENT ON COLUMN regions.ymax IS 'The bottom of its box.';
COMMENT ON COLUMN regions.spread_x IS 'Half the width of a rectangle whose pixels spread as much: √3 standard deviations.';
COMMENT ON COLUMN regions.spread_y IS 'Half the height of that rectangle.';
COMMENT ON COLUMN regions.color IS 'The mean colour, taken in CIELUV, as #rrggbb.';
COMMENT ON COLUMN regions.contrast IS 'The mean range of lightness in its 2×2 blocks, from 0 (flat) to 1. A clear sky is under 0.01.';
COMMENT ON COLUMN regions.directionality IS 'How much its lines run one way, from 0 to 1.';
COMMENT ON COLUMN regions.orientation IS 'The way that they run, in degrees clockwise: 0 is level and 90 upright.';
COMMENT ON COLUMN regions.peano IS 'peano_index of its centroid''s cell, on a grid of 1024 × 1024.';
COMMENT ON COLUMN regions.peano_level IS 'The depth, 0 to 20, of the smallest Z-tree block that holds it. The tree halves y and x in turn.';
COMMENT ON COLUMN regions.neighbors IS 'The labels of the regions that it touches.';
COMMENT ON COLUMN regions.nearby IS 'The labels of the regions that it is near.';
COMMENT ON COLUMN regions.enclosed_by IS 'The labels of the regions that it is inside.';
COMMENT ON COLUMN regions.lon IS 'In a georeferenced raster: its centroid''s longitude, in WGS 84.';
COMMENT ON COLUMN regions.lat IS 'In a georeferenced raster: its centroid''s latitude, in WGS 84.';
COMMENT ON COLUMN regions.area_m2 IS 'In a georeferenced raster: its area on the ellipsoid, in square metres.';
COMMENT ON COLUMN regions.outline IS 'In a georeferenced raster: a WKB MultiPolygon in longitude and latitude.';
COMMENT ON COLUMN regions.adcs IS 'Its colour shades, for adcs_dist, with their self term and a sketch that bounds the distance.';
COMMENT ON COLUMN regions.texture IS 'Its motif matrix and further cues, for mcm_dist and texture_dist.';

CREATE VIEW shades AS
SELECT region_id, shade.l, shade.u, shade.v, shade.share, _rq_hex(shade.l, shade.u, shade.v) AS color
FROM (SELECT region_id, unnest(adcs.shades) AS shade FROM regions);
COMMENT ON VIEW shades IS 'A shade of a region.';
COMMENT ON COLUMN shades.region_id IS 'The region that it describes.';
COMMENT ON COLUMN shades.l IS 'CIELUV lightness, 0 to 100.';
COMMENT ON COLUMN shades.u IS 'CIELUV u: green is negative, red positive.';
COMMENT ON COLUMN shades.v IS 'CIELUV v: blue is negative, yellow positive.';
COMMENT ON COLUMN shades.share IS 'Its share of the region. A region''s shares sum to 1.';
COMMENT ON COLUMN shades.color IS 'The shade as #rrggbb.';

CREATE TABLE edges (
    image_id BIGINT NOT NULL,
    src BIGINT NOT NULL,
    dst BIGINT NOT NULL,
    border DOUBLE NOT NULL,
    distance DOUBLE NOT NULL,
    angle DOUBLE NOT NULL,
    peano_dist INTEGER NOT NULL
);
COMMENT ON TABLE edges IS 'An ordered pair of touching regions. Lengths are in fractions of the image''s long side.';
COMMENT ON COLUMN edges.image_id IS 'The image that holds both.';
COMMENT ON COLUMN edges.src IS 'The region_id of the first.';
COMMENT ON COLUMN edges.dst IS 'The region_id of the second.';
COMMENT ON COLUMN edges.border IS 'The length of their shared border, counted in pixel sides.';
COMMENT ON COLUMN edges.distance IS 'Between their centroids.';
COMMENT ON COLUMN edges.angle IS 'From src to dst, in degrees: 0 is right, 90 down, 180 left and -90 up.';
COMMENT ON COLUMN edges.peano_dist IS 'The absolute difference of their Peano indices.';

-- With a primary key, DuckDB would rewrite up to 122,880 of these large rows at every checkpoint.
CREATE TABLE previews (
    image_id BIGINT NOT NULL,
    label_map BLOB NOT NULL,
    thumbnail BLOB NOT NULL
);
COMMENT ON TABLE previews IS 'The pictures kept for an image.';
COMMENT ON COLUMN previews.image_id IS 'The image.';
COMMENT ON COLUMN previews.label_map IS 'A grey PNG of regions.label + 1, which is 0 where there is no region.';
COMMENT ON COLUMN previews.thumbnail IS 'A small WebP, upright and in sRGB.';

CREATE TABLE ingest_errors (
    path VARCHAR NOT NULL,
    reason VARCHAR NOT NULL,
    stamp VARCHAR
);
COMMENT ON TABLE ingest_errors IS 'A file that could not be read. Delete its row to have it tried again.';
COMMENT ON COLUMN ingest_errors.path IS 'As in images.path.';
COMMENT ON COLUMN ingest_errors.reason IS 'What went wrong.';
COMMENT ON COLUMN ingest_errors.stamp IS 'Its size, time and settings, if it waits for a change. NULL if every ingest tries it again.';
