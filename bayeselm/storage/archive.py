"""The container of a saved model: a zip of one JSON document, plain arrays, and their checksums."""

import hashlib
import io
import json
import math
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from ..atomic import atomic_write
from ..errors import InputError
from ..table.limits import MAX_UNPACKED_MODEL_BYTES

FORMAT, VERSION = "bayeselm model", 4
_DOCUMENT, _CHECKSUMS = "model.json", "checksums.json"
_MOST_JSON_BYTES = 50_000_000
_READ_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError, OSError, OverflowError)


def write_archive(
    path: Path, document: dict[str, Any], arrays: dict[str, np.ndarray], inputs: Sequence[str | Path]
) -> None:
    members = {_DOCUMENT: json.dumps({"format": FORMAT, "version": VERSION} | document, indent=1).encode()}
    # Room is left for the arrays' headers and the checksums, so that whatever is saved can be opened.
    _check_size(sum(array.nbytes + 512 for array in arrays.values()), len(members[_DOCUMENT]), "The model")
    for name, array in arrays.items():
        npy.write_array(buffer := io.BytesIO(), array, version=(1, 0), allow_pickle=False)
        members[name] = buffer.getvalue()
    members[_CHECKSUMS] = json.dumps({name: _digest(content) for name, content in members.items()}, indent=1).encode()
    with atomic_write(path, inputs) as file, zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            # A ZipInfo carries no date, so equal models give equal files.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)


def read_archive(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    name = repr(str(path))
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"The model {name} cannot be opened: {error.strerror}.") from error
    with file:
        if file.read(2) != b"PK":
            raise InputError(f"{name} is not a bayeselm model; make one with `bayeselm fit` or `model.save`.")
        try:
            with zipfile.ZipFile(file) as archive:
                return _contents(archive, name)
        except InputError:
            raise
        except _READ_ERRORS as error:
            raise damaged(name, "it is truncated or corrupt") from error


def damaged(name: str, cause: str) -> InputError:
    return InputError(f"The model {name} is damaged: {cause}. Restore it from a copy, or fit it again.")


def _contents(archive: zipfile.ZipFile, name: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    entries = archive.infolist()
    json_bytes = sum(entry.file_size for entry in entries if entry.filename.endswith(".json"))
    _check_size(sum(entry.file_size for entry in entries) - json_bytes, json_bytes, f"The model {name}")
    if any(entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for entry in entries):
        raise damaged(name, "it uses an unknown compression")
    text = _member(archive, _DOCUMENT) if _DOCUMENT in archive.namelist() else b"{}"
    document = json.loads(text)
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f"{name} is a zip file, but not a whole bayeselm model: it is damaged, or something else.")
    if isinstance(document["version"], int) and document["version"] > VERSION:
        raise InputError(
            f"The model {name} has format version {document['version']}, newer than this bayeselm reads ({VERSION}); "
            "upgrade bayeselm."
        )
    checksums, arrays = json.loads(_member(archive, _CHECKSUMS)), {}
    if not isinstance(checksums, dict) or {*checksums, _CHECKSUMS} != set(archive.namelist()):
        raise damaged(name, "parts were added or removed after it was saved")
    for member, expected in checksums.items():
        content = _member(archive, member)
        if _digest(content) != expected:
            raise damaged(name, f"{member!r} was altered after it was saved")
        if member != _DOCUMENT:
            arrays[member] = _array(content)
    return document, arrays


def _member(archive: zipfile.ZipFile, member: str) -> bytes:
    """At most the declared size, whatever the compressed stream would unpack to."""
    with archive.open(member) as file:
        return file.read(archive.getinfo(member).file_size + 1)


def _array(content: bytes) -> np.ndarray:
    """Numbers only, and no more of them than the file really holds."""
    npy.read_magic(buffer := io.BytesIO(content))
    shape, is_fortran, dtype = npy.read_array_header_1_0(buffer)
    if dtype.kind not in "biuf":
        raise ValueError("an array does not hold numbers")
    values = np.frombuffer(content, dtype, math.prod(shape), buffer.tell())
    return values.reshape(shape, order="F" if is_fortran else "C").astype(dtype.newbyteorder("="), order="K")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _check_size(array_bytes: int, json_bytes: int, subject: str) -> None:
    for size, limit, part in (
        (array_bytes, MAX_UNPACKED_MODEL_BYTES, "arrays"),
        (json_bytes, _MOST_JSON_BYTES, "JSON"),
    ):
        if size > limit:
            raise InputError(
                f"{subject} unpacks to {size / 1e6:,.0f} MB of {part}; the limit is {limit / 1e6:,.0f} MB."
            )
