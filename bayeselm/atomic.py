"""Writing a file so that a failure harms nothing."""

import os
import secrets
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from .errors import InputError

Inputs = Iterable[str | Path]


def check_output(path: str | Path, inputs: Inputs = ()) -> None:
    """Refuse now whatever `atomic_write` would refuse later, before work is spent on the content."""
    with as_input_error(repr(str(path))):
        status = file_status(path)
        check_not_input(status, repr(str(path)), inputs)
        if str(path).endswith(("/", os.sep)) or (status and stat.S_ISDIR(status.st_mode)):
            raise InputError(f"{str(path)!r} is a folder; name a file to write.")
        if _is_stream(status):
            return
        if status and not os.access(path, os.W_OK):
            raise InputError(f"{str(path)!r} is read-only; choose another name.")
        folder = Path(os.path.realpath(path)).parent
        if not folder.is_dir():
            raise InputError(f"The folder of {str(path)!r} does not exist; create it or choose another.")
        tempfile.TemporaryFile(dir=folder).close()


@contextmanager
def atomic_write(path: str | Path, inputs: Inputs = ()) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only once it is complete. None of `inputs` is overwritten."""
    check_output(path, inputs)
    with as_input_error(repr(str(path))):
        status = file_status(path)
        if _is_stream(status):
            descriptor = _standard_descriptor(status)
            with Path(path).open("wb") if descriptor is None else os.fdopen(os.dup(descriptor), "wb") as stream:
                yield stream
            return
        target = Path(os.path.realpath(path))
        # The draft has no name, so nothing is left of it even if the process is killed.
        with tempfile.TemporaryFile(dir=target.parent) as draft:
            with os.fdopen(os.dup(draft.fileno()), "wb") as file:
                yield file
            draft.seek(0)
            _replace(target, draft, status)


def _replace(target: Path, content: BinaryIO, old: os.stat_result | None) -> None:
    temporary = target.with_name(f".bayeselm-{secrets.token_hex(8)}.tmp")
    try:
        with temporary.open("xb") as file:
            if old:
                # Some shared drives have no permissions to set.
                with suppress(PermissionError):
                    temporary.chmod(stat.S_IMODE(old.st_mode))
            shutil.copyfileobj(content, file)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def file_status(file: str | Path | int) -> os.stat_result | None:
    with suppress(FileNotFoundError):
        return os.stat(file)  # noqa: PTH116 (it also takes a descriptor)
    return None


def _is_same(status: os.stat_result | None, file: str | Path | int) -> bool:
    with suppress(OSError):
        return status is not None and (other := file_status(file)) is not None and os.path.samestat(status, other)
    return False


def _standard_descriptor(status: os.stat_result | None) -> int | None:
    return next((descriptor for descriptor in (1, 2) if _is_same(status, descriptor)), None)


def _is_stream(status: os.stat_result | None) -> bool:
    """Whether this is a device, a pipe or the file behind standard output, none of which can be replaced."""
    return status is not None and (not stat.S_ISREG(status.st_mode) or _standard_descriptor(status) is not None)


def check_not_input(status: os.stat_result | None, name: str, inputs: Inputs) -> None:
    if status and stat.S_ISREG(status.st_mode) and any(_is_same(status, 0 if file == "-" else file) for file in inputs):
        raise InputError(f"{name} is also an input, and would be overwritten; choose another output file.")


@contextmanager
def as_input_error(name: str, advice: str = "choose another place") -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        # A reader such as `head` has seen enough, which is nobody's mistake.
        raise
    except OSError as error:
        raise InputError(f"{name} cannot be written: {error.strerror or error}; {advice}.") from error
