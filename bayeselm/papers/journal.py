"""Results kept on disk as they come, so that an interrupted run resumes."""

import contextlib
import json
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ..atomic import atomic_write


class Journal:
    """Results by name. Those of another version of bayeselm, or of other `settings`, are not reused."""

    def __init__(self, folder: Path, name: str, settings: str = "") -> None:
        self._path = folder / ".progress" / f"{name}.json"
        self._stamp = f"{version('bayeselm')} {settings}"
        self._results: dict[str, Any] = {}
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            saved = json.loads(self._path.read_text())
            self._results = dict(saved["results"]) if saved["stamp"] == self._stamp else {}

    def result(self, name: str, compute: Callable[[], Any]) -> Any:
        if name not in self._results:
            self._results[name] = compute()
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with atomic_write(self._path) as file:
                file.write(json.dumps({"stamp": self._stamp, "results": self._results}).encode())
        return self._results[name]

    def close(self) -> None:
        """Forget a finished run, so that the next one starts afresh."""
        self._path.unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            self._path.parent.rmdir()
