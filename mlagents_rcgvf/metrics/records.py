"""Reads the records of a TensorBoard file. TensorBoard's reader checks them in pure Python."""

import struct

import google_crc32c

# A record is its content's length, the length's checksum, the content, and the content's checksum.
LENGTH, CHECKSUM = struct.Struct("<Q"), struct.Struct("<I")
MASK_DELTA = 0xA282EAD8


def read_records(data: bytes) -> tuple[list[bytes], bool]:
    """Return the contents before the first corrupt record, and whether `data` is intact.

    An empty file is not intact.
    """
    records, offset = [], 0
    while (header := _read_field(data, offset, LENGTH.size)) is not None:
        content_offset = offset + LENGTH.size + CHECKSUM.size
        if (content := _read_field(data, content_offset, *LENGTH.unpack(header))) is None:
            break
        records.append(content)
        offset = content_offset + len(content) + CHECKSUM.size
    return records, 0 < offset == len(data)


def _read_field(data: bytes, offset: int, size: int) -> bytes | None:
    """Return `size` bytes at `offset`, or None unless their masked CRC-32C follows them."""
    end = offset + size
    field = data[offset:end]
    crc = google_crc32c.value(field)
    expected = CHECKSUM.pack(((crc >> 15 | crc << 17) + MASK_DELTA) & 0xFFFFFFFF)
    return field if data[end : end + CHECKSUM.size] == expected else None
