-- Apart from the other macros, since the extension makes those anew and DuckDB 1.4 cannot make this one.
CREATE MACRO outline_geometry(outline) AS st_setcrs(st_geomfromwkb(outline), 'OGC:CRS84');
COMMENT ON MACRO outline_geometry IS 'An outline as a GEOMETRY that knows its CRS: longitude and latitude in WGS 84. DuckDB 1.4 has no such type.';
