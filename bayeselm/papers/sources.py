"""Where a data set's file comes from: the user's folder, the cache, or a download."""

import os
from dataclasses import dataclass
from pathlib import Path

import pooch

from ..errors import InputError

FOLDER_VARIABLE = "BAYESELM_DATA"


@dataclass(frozen=True)
class Download:
    """A public file, with its checksum if that is known."""

    name: str
    url: str
    sha256: str | None


def find_local(*names: str) -> Path | None:
    """The first of these files that is in the user's data folder, if there is one."""
    setting = os.environ.get(FOLDER_VARIABLE)
    if not setting:
        return None
    folder = Path(setting).expanduser()
    if not folder.is_dir():
        raise InputError(f"{FOLDER_VARIABLE} is {folder}, which is not a folder. Correct it or unset it.")
    return next((folder / name for name in names if (folder / name).is_file()), None)


def fetch(source: Download) -> Path:
    """The source's file: from the user's folder, or else from the cache, downloading it if need be."""
    if local := find_local(source.name):
        return local
    cache = pooch.os_cache("bayeselm")
    try:
        return Path(pooch.retrieve(source.url, source.sha256, fname=source.name, path=cache))
    except OSError as error:  # Every error of the HTTP client is one.
        if (response := getattr(error, "response", None)) is not None:
            response.close()  # Pooch leaves a refused download's connection open.
        raise _download_failed(source, type(error).__name__) from error
    except ValueError as error:
        raise _download_failed(source, "its checksum is wrong") from error


def _download_failed(source: Download, cause: str) -> InputError:
    folder = os.environ.get(FOLDER_VARIABLE)
    place = f"{folder} ({FOLDER_VARIABLE})" if folder else f"a folder, and set {FOLDER_VARIABLE} to that folder"
    return InputError(
        f"Could not download {source.name} ({cause}). Get it from {source.url} and save it under that name in {place}."
    )
