"""When and where a photo was taken."""

from datetime import datetime

import pytest
from helpers import encoded
from photo_files import exif, quarters
from PIL.ExifTags import GPS, Base
from PIL.TiffImagePlugin import IFDRational

from regionsql.udfs.imaging.reader import read

FIX = {GPS.GPSLatitudeRef: "S", GPS.GPSLatitude: (33, 51, 36), GPS.GPSLongitudeRef: "E", GPS.GPSLongitude: (151, 12, 0)}


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("2015:08:22 24:08:19", "2015-08-22 00:08:19"),
        ("2015-08-22T10:08:19.25+02:00", "2015-08-22 10:08:19"),
        ("2015/08/22 10:08", "2015-08-22 10:08:00"),
        ("2015.08.22 10.08.19", "2015-08-22 10:08:19"),
        ("2015:08:22:10:08:19", "2015-08-22 10:08:19"),
        ("2015: 8: 2  1: 8: 9", "2015-08-02 01:08:09"),
        ("20150822100819", "2015-08-22 10:08:19"),
        ("2015:08:22 1:08:19 PM", "2015-08-22 13:08:19"),
        ("2015:06:30 23:59:60", "2015-06-30 23:59:59"),
        ("2015:08:22   :  :  ", "2015-08-22 00:00:00"),
        ("Sat Aug 22 10:08:19 2015", "2015-08-22 10:08:19"),
        ("    :  :     :  :  ", None),
        ("2015:02:30 10:08:19", None),
        ("2015", None),
        ("1440238099", None),
    ],
)
def test_forms_of_the_date(written, meant):
    picture = read(encoded(quarters(), "JPEG", exif=exif(own={Base.DateTimeOriginal: written})))
    assert picture.taken_at == (meant and datetime.fromisoformat(meant))


@pytest.mark.parametrize("form", ["JPEG", "PNG", "WEBP", "AVIF", "HEIF"])
def test_the_position(form):
    assert read(encoded(quarters(), form, exif=exif(gps=FIX))).gps == pytest.approx((151.2, -33.86))


@pytest.mark.parametrize(
    "fault",
    [
        {GPS.GPSStatus: "V"},
        {GPS.GPSLatitude: (IFDRational(0, 0),) * 3},
        {GPS.GPSLatitude: (90, 0, 1)},
        {GPS.GPSLongitude: (180, 0, 1)},
        {GPS.GPSLatitude: (0, 0, 0), GPS.GPSLongitude: (0, 0, 0)},
        {GPS.GPSLatitudeRef: ""},
    ],
)
def test_no_fix_is_no_position(fault):
    assert read(encoded(quarters(), "JPEG", exif=exif(gps=FIX | fault))).gps is None
