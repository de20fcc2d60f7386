"""`partial_fit` for the linear readouts, from mergeable sums."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from ..data.chunks import Chunk, InMemory, Survey, is_vector
from ..data.columns import NumericColumn, learn_column
from ..data.frames import column_names, numeric_targets
from ..data.rows import EncodedRows
from ..data.targets import ClassTargets, Targets, label_counts
from ..errors import InputError
from ..linalg.sums import RowSums, Spectrum
from ..selection.training import LEARNING_ROWS, Readout, Training
from ..solvers.posterior import Features
from ..solvers.weight_space import LinearPosterior
from .base import Estimator
from .fitted import Fitted

WARM_UP_ROWS = 5_000
"""Rows held back until the column rules, the layer and the relevance are settled for good."""


@dataclass(eq=False)
class _WarmUp:
    chunks: list[Chunk]
    flat: bool
    classes: pd.Index | None
    count: int = 0
    numeric: dict[str, NumericColumn] = field(default_factory=dict)
    """The columns that have held numbers or dates, and so must go on holding them."""

    def add(self, X: Any, y: Any, owner: str) -> None:
        """Check now what the deferred fit would refuse, so that a bad chunk changes nothing."""
        chunk = Chunk.of(X, y, self.count)
        numeric = {}
        if self.chunks:
            chunk = chunk.aligned_with(self.chunks[0], owner)
        for name, (_, cells) in zip(column_names(chunk.X), chunk.X.items(), strict=True):
            if name in self.numeric:
                self.numeric[name].numbers(cells)
            elif isinstance(column := learn_column(name, cells, "unit"), NumericColumn):
                numeric[name] = column
        if self.classes is None:
            numeric_targets(chunk.y)
        else:
            labels = label_counts(chunk.y).index
            if len(self.classes) and len(new := labels.difference(self.classes, sort=False)):
                raise InputError(f"y holds the label {new[0]!r}, which is not among the given classes.")
            first = self.chunks[0].y.iloc[0, 0] if self.chunks else labels[0]
            if any(isinstance(label, str) != isinstance(first, str) for label in labels):
                raise InputError("y mixes numbers and text; make its labels all of one kind.")
        self.chunks.append(chunk.copy())
        self.numeric |= numeric
        self.count += len(chunk.X)

    def survey(self) -> tuple[InMemory, Survey]:
        self.chunks = [whole := Chunk.joined(self.chunks)]
        survey = Survey.of(whole, self.classes is not None)
        if self.classes is not None and survey.labels is not None and len(self.classes):
            survey = replace(survey, labels=survey.labels.reindex(self.classes, fill_value=0))
        return InMemory(whole, self.flat), survey


@dataclass(eq=False)
class _Running:
    """Sums and a reservoir of rows, under the layer and the relevance of `start`."""

    start: Fitted
    features: Features
    targets: Targets
    sums: RowSums
    reservoir: EncodedRows

    @classmethod
    def after(cls, fitted: Fitted, factored: bool) -> "_Running":
        posterior = fitted.readout.posterior
        assert isinstance(posterior, LinearPosterior) and isinstance(posterior.features, Features)
        assert fitted.reservoir is not None
        return cls(fitted, posterior.features, fitted.targets, posterior.spectrum.as_sums(factored), fitted.reservoir)

    def add(self, X: Any, y: Any, owner: str) -> None:
        chunk = Chunk.of(X, y, self.sums.count)
        Z = self.start.layer._encoder.encode(chunk.X, owner).announced().Z
        rows = EncodedRows(Z, self.targets.encode(chunk.y), chunk.positions)
        self.sums = self.sums.merge(RowSums.through(self.features, self.features.width, Z, rows.Y, self.sums.factored))
        self.reservoir = self.reservoir.followed_by(rows).at_most(LEARNING_ROWS)
        if isinstance(self.targets, ClassTargets):
            self.targets = self.targets.counting(chunk.y)


class Streaming(Estimator):
    """Adding rows is cheap, and the model is solved again only when it is next used."""

    _keeps_reservoir = True
    _stream: _WarmUp | _Running | None = None
    _is_stale = False

    @property
    def _needs_factored_sums(self) -> bool:
        return False

    @abstractmethod
    def _solve_readout(self, training: Training, features: Features, spectrum: Spectrum, seed: int) -> Readout: ...

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Add rows, in chunks of any size, to those already seen.

        Until 5,000 rows have come, the result is that of `fit` on them all. The column rules, the layer and the
        relevance are then fixed, as they are after `fit`, and memory stays flat. A classifier needs `classes` if
        the first rows lack some.
        """
        stream = self._stream
        if stream is None and hasattr(self, "n_features_in_"):
            stream = _Running.after(self._fitted, self._needs_factored_sums)
        elif stream is None:
            known = pd.Index([] if classes is None else np.asarray(classes).tolist(), dtype=object).unique()
            stream = _WarmUp([], is_vector(y), known if is_classifier(self) else None)
        stream.add(X, y, type(self).__name__)
        self._stream, self._is_stale = stream, True
        if isinstance(stream, _WarmUp):
            self.n_features_in_ = stream.chunks[0].X.shape[1]
            if stream.count >= WARM_UP_ROWS:
                self._adopt(self._fitted)
        return self

    def _adopt(self, fitted: Fitted) -> Self:
        self._stream, self._is_stale = None, False
        return super()._adopt(fitted)

    @property
    def _fitted(self) -> Fitted:
        if self._is_stale and (stream := self._stream) is not None:
            self._adopt(self._fit_survey(*stream.survey()) if isinstance(stream, _WarmUp) else self._solved(stream))
            self._stream = stream
        return super()._fitted

    def _solved(self, stream: _Running) -> Fitted:
        layer, rows, count = stream.start.layer, stream.reservoir, stream.sums.count
        is_classes = isinstance(stream.targets, ClassTargets)
        training = Training(
            layer._map, rows, count, is_classes, stream.start.coding.coords, lambda *_, **__: stream.sums, None
        )
        spectrum = Spectrum.of(stream.sums, rows.Y.shape[1])
        readout = self._solve_readout(training, stream.features, spectrum, self._seeds()[1])
        return Fitted.of(layer, stream.targets, readout, rows, count, keep=True)
