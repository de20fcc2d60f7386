"""`partial_fit` for the linear readouts, from mergeable sums."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from ..budget import Budget
from ..errors import InputError
from ..fitted import Coding, Fitted
from ..members.base import Member
from ..table.censoring import split_survival
from ..table.chunks import Chunk, InMemory, Survey, is_vector
from ..table.columns import NumericColumn, learn_column
from ..table.frames import as_frame, column_names, numeric_targets
from ..table.rows import EncodedRows
from ..table.targets import ClassTargets, label_counts
from ..training import Training, representative
from .base import Estimator


@dataclass(eq=False)
class _WarmUp:
    chunks: list[Chunk]
    flat: bool
    classes: pd.Index | None
    count: int = 0
    numeric: dict[str, NumericColumn] = field(default_factory=dict)
    """The columns that have held numbers or dates, and so must go on holding them."""

    def add(self, X: Any, y: Any, model: "Streaming", **extras: Any) -> None:
        """Check now what the deferred fit would refuse, so that a bad chunk changes nothing."""
        chunk = Chunk.of(X, y, self.count, **extras)
        numeric = {}
        if self.chunks:
            chunk = chunk.aligned_with(self.chunks[0], type(model).__name__)
        for name, (_, cells) in zip(column_names(chunk.X), chunk.X.items(), strict=True):
            if name in self.numeric:
                self.numeric[name].numbers(cells)
            elif isinstance(column := learn_column(name, cells, "unit"), NumericColumn):
                numeric[name] = column
        if self.classes is None:
            numeric_targets(chunk.y, allow_gaps=True)
        else:
            labels = label_counts(chunk.y).index
            if len(self.classes) and len(new := labels.difference(self.classes, sort=False)):
                raise InputError(f"y holds the label {new[0]!r}, which is not among the given classes.")
            first = self.chunks[0].y.iloc[0, 0] if self.chunks else labels[0]
            if any(isinstance(label, str) != isinstance(first, str) for label in labels):
                raise InputError("y mixes numbers and text; make its labels all of one kind.")
        self.chunks.append(chunk.copy())
        self.numeric |= numeric
        self.count += len(as_frame(X))

    def survey(self) -> tuple[InMemory, Survey]:
        self.chunks = [whole := Chunk.joined(self.chunks)]
        survey = Survey.of(whole, self.classes is not None)
        if self.classes is not None and survey.labels is not None and len(self.classes):
            survey = replace(survey, labels=survey.labels.reindex(self.classes, fill_value=0))
        return InMemory(whole, self.flat, self.count - len(whole.X)), survey


@dataclass(eq=False)
class _Running:
    """The rows since `start`, under its layers and relevance: a reservoir of them, and a summary of them all."""

    start: Fitted
    coding: Coding
    reservoir: EncodedRows
    count: int
    next_position: int
    summary: Any

    def add(self, X: Any, y: Any, model: "Streaming", **extras: Any) -> None:
        chunk, targets = Chunk.of(X, y, self.next_position, **extras), self.coding.targets
        if ("exposure" in chunk.extras) != self.start.readout.takes_exposure:
            raise InputError("exposure must come with every chunk of rows, or with none.")
        if ("censored" in chunk.extras) != (self.reservoir.censored is not None):
            raise InputError("censored must come with every chunk of rows, or with none.")
        if self.reservoir.entry is not None:
            raise InputError(
                "This model was fitted with entry, which partial_fit cannot take; fit all the rows afresh."
            )
        if "sample_weight" in chunk.extras and self.coding.weight_unit is None:
            self.coding = replace(self.coding, weight_unit=1.0)  # Earlier rows had the weight 1.
        if len(chunk.X):
            rows = self.coding(chunk, self.coding.encoder.encode(chunk.X, type(model).__name__).announced().Z)
            if np.isnan(rows.Y).any() and len(self.start.readout.by_target) == 1:
                raise InputError(
                    "y is missing in some of these rows, though earlier rows had every target; leave them out."
                )
            self.summary = model._with_rows(self.summary, rows, self.start.readout)
            self.reservoir = representative(
                self.reservoir.followed_by(rows), Budget.learning_rows, isinstance(targets, ClassTargets)
            )
            if isinstance(targets, ClassTargets):
                self.coding = replace(self.coding, targets=targets.counting(chunk.y))
        self.count, self.next_position = self.count + len(chunk.X), self.next_position + len(as_frame(X))


class Streaming(Estimator):
    """Adding rows is cheap, and the model is solved again only when it is next used."""

    _keeps_reservoir = True
    _stream: _WarmUp | _Running | None = None
    _is_stale = False

    @abstractmethod
    def _summary(self, fitted: Fitted) -> Any:
        """What further rows are added to."""

    @abstractmethod
    def _with_rows(self, summary: Any, rows: EncodedRows, first: Any) -> Any: ...

    @abstractmethod
    def _solve_readout(self, training: Training, summary: Any, seed: int) -> Member: ...

    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None, exposure: Any = None, censored: Any = None
    ) -> Self:
        """Add rows, in chunks of any size, to those already seen.

        Until 5,000 rows have come, the result is that of `fit` on them all. The column rules, the layer and the
        relevance are then fixed, as they are after `fit`, and memory stays flat.

        Parameters
        ----------
        X : DataFrame or array
            The new rows' inputs.
        y : array or DataFrame
            Their targets.
        classes : array, optional
            All the labels. A classifier needs them if the first rows lack some.
        sample_weight : array, optional
            Each row's relative precision. Zero leaves a row out.
        exposure : array, optional
            For counts, the time, area or population behind each. It must come with every chunk, or with none.
        censored : array, optional
            For BELM: 1 or True where the true value is above y, -1 where it is below, and 0 or False where it is y. It
            too must come with every chunk, or with none. scikit-survival's (event, time) array can be y instead.

        Returns
        -------
        self
        """
        y, censored = split_survival(y, censored)
        if censored is not None:
            self._check_censoring(np.shape(y)[1] if np.ndim(y) == 2 else 1)
        stream = self._stream
        if stream is None and hasattr(self, "n_features_in_"):
            fitted = self._fitted
            assert fitted.reservoir is not None
            stream = _Running(
                fitted,
                fitted.coding,
                fitted.reservoir,
                fitted.count,
                fitted.next_position,
                self._summary(fitted),
            )
        elif stream is None:
            known = pd.Index([] if classes is None else np.asarray(classes).tolist(), dtype=object).unique()
            stream = _WarmUp([], is_vector(y), known if is_classifier(self) else None)
        stream.add(X, y, self, sample_weight=sample_weight, exposure=exposure, censored=censored)
        self._stream, self._is_stale = stream, True
        if isinstance(stream, _WarmUp):
            self.n_features_in_ = stream.chunks[0].X.shape[1]
            if stream.count >= Budget.warm_up_rows:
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
        start = stream.start
        training = replace(start.training_on(stream.reservoir), count=stream.count, everything=None)
        readout = self._solve_readout(training, stream.summary, self._seeds()[1])
        fitted = Fitted.of(start.layer, stream.coding, readout, training, keep=True)
        return replace(fitted, n_left_out=stream.next_position - stream.count)
