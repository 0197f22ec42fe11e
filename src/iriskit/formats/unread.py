"""Formats that people send and we do not read, so that an error can name them."""

import re

_AS_PNG = "save it as PNG or JPEG"
_KNOWN = {
    rb".{4}ftyp(hei[cxms]|hev[cxms]|m[is]f1)": f"a HEIC image; {_AS_PNG}",
    rb"GIF8[79]a": f"a GIF image; {_AS_PNG}",
    rb"\xff\x0a|\0\0\0\x0cJXL ": f"a JPEG XL image; {_AS_PNG}",
    rb"\xff\xa0\xff": "a WSQ image, which is for fingerprints",
    rb".{128}DICM": f"a DICOM file; {_AS_PNG}",
    rb"%PDF-": "a PDF document; take the image out of it",
    rb"8BPS": f"a Photoshop file; {_AS_PNG}",
    rb"PK\x03\x04": "a ZIP archive or an Office document; unpack it",
    rb"\x1f\x8b\x08": "a gzip archive; unpack it",
    rb"\x93NUMPY": "a NumPy file; load it, and give the array",
    rb"FAC\0": "an ISO record of a face",
    rb"F[IM]R\0": "an ISO record of a finger",
    rb"[\x63\x75][\x81-\x83].{1,3}\x7f\x61": "a passport's face or finger data; irises are in data group 4",
}


def describe(start: bytes) -> str | None:
    return next((what for pattern, what in _KNOWN.items() if re.match(pattern, start, re.DOTALL)), None)
