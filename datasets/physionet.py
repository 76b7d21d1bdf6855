"""Turning a PhysioNet record's own files into an array and a table."""

import io

import numpy as np

_BEATS = {1: "N", 5: "V", 8: "A"}
_SKIP, _TEXT = 59, 63


def signal_to_npy(data: bytes) -> bytes:
    """Convert two leads in format 212, which packs two 12-bit samples into three bytes."""
    first, shared, second = np.frombuffer(data, np.uint8).reshape(-1, 3).T.astype("<i2")
    samples = np.stack([first | (shared & 15) << 8, second | (shared >> 4) << 8], axis=1)
    file = io.BytesIO()
    np.save(file, np.ascontiguousarray((samples ^ 2048) - 2048))
    return file.getvalue()


def annotations_to_csv(data: bytes) -> bytes:
    """List the normal, ventricular and atrial beats in an annotation file."""
    words = iter(np.frombuffer(data, "<u2").tolist())
    sample, lines = 0, ["sample,symbol\n"]
    for word in words:
        code, number = divmod(word, 1024)
        if code == _SKIP:
            sample += next(words) << 16 | next(words)
        elif code == _TEXT:
            for _ in range(-(-number // 2)):
                next(words)
        elif code < _SKIP:
            sample += number
            lines += [f"{sample},{_BEATS[code]}\n"] if code in _BEATS else []
    return "".join(lines).encode()
