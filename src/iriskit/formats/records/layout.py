"""The byte layouts of both editions. Integers are big-endian."""

import struct
from datetime import UTC, datetime

MAGIC = b"IIR\0"
EDITIONS = {b"010\0": 2005, b"020\0": 2011}
EYES = (None, "right", "left")
KINDS = {"uncropped": 1, "vga": 2, "cropped": 3, "masked": 7}
KIND_NAMES = {code: name for name, code in KINDS.items()}
UNKNOWN_ANGLE = 0xFFFF
NORMAL, FLIPPED = 1, 2  # two bits each for horizontal and vertical orientation
LOSSLESS, LOSSY = 1 << 6, 2 << 6  # the top two bits of the same byte
# Stands for an unknown capture time. NIST's validator rejects the usual all ones, and MOSIP's rejects zeros.
NO_TIME = datetime(1970, 1, 1, tzinfo=UTC)

# The same numbers name different formats in the two editions.
FORMATS = {
    2005: {
        2: "raw",
        4: "raw colour",
        6: "jpeg",
        8: "jpeg",
        10: "jpeg-ls",
        12: "jpeg-ls",
        14: "jpeg2000",
        16: "jpeg2000",
    },
    2011: {2: "raw", 10: "jpeg2000", 14: "png"},
}

# magic, version, record length
PREFIX = struct.Struct(">4s4sI")

# representations, certification, eyes present
HEADER_2011 = struct.Struct(">HBB")
# length, capture time, sensor, vendor, device type, quality blocks
CAPTURE_2011 = struct.Struct(">I9sBHHB")
# year, month, day, hour, minute, second, millisecond, in UTC
TIME_2011 = struct.Struct(">H5BH")
# score, algorithm's vendor, algorithm
QUALITY_2011 = struct.Struct(">BHH")
# number, eye, kind, format, properties, width, height, depth, range, roll and its uncertainty,
# least and most of the iris's x, y and diameter, image length
IMAGE_2011 = struct.Struct(">HBBBBHHBHHH6HI")

# device, eyes, header length, properties, iris diameter, format, width, height, depth, polar, device identifier
HEADER_2005 = struct.Struct(">HBHHHHHHBB16s")
# eye, images
EYE_2005 = struct.Struct(">BH")
# number, quality, rotation and its uncertainty, image length
IMAGE_2005 = struct.Struct(">HBHHI")
