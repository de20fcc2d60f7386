"""The learner: it asks for rows, and updates its model with what it is told."""

from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone, is_classifier
from sklearn.utils import check_random_state

from ..budget import Budget
from ..errors import InputError
from ..estimators.base import Estimator
from ..fitted import Fitted
from ..hidden.base import Seed, positive_integer
from ..linalg.arrays import Array, Indices
from ..table.chunks import Chunk, is_vector
from ..table.columns import UnusedColumn, learn_column
from ..table.frames import as_frame, as_targets, is_named, listing
from ..table.register import Register
from ..table.rows import EncodedRows
from ..table.targets import ClassTargets, label_counts
from .choice import FEWEST_CANDIDATES, Choice
from .doubt import Doubt
from .failures import log_success
from .improvement import Improvement
from .space import Bounds, Space

CRITERIA = ("auto", "margin", "uncertainty", "entropy", "variance", "random")
GOALS = (None, "maximize", "minimize")

_AUTO_GROWTH = 1.25
_FEW_EXPERIMENTS = 100
"""Below this each result of a search can change the model, and is far dearer than a fit."""


class ActiveLearner:
    """Asks for the labels that would teach a model most, or for the experiments most likely to beat the best so far.

    Parameters
    ----------
    model : estimator
        Any of ours, fitted or not. It is not changed: the learner's own copy is `learner.model`.
    criterion : {"auto", "margin", "uncertainty", "entropy", "variance", "random"}
        For classes, "margin" takes the row whose best score is least (equation 23 of the 1HNBKM paper),
        "uncertainty" divides that score by its latent deviation (equation 24), and "entropy" takes the flattest
        probabilities. "variance" takes the largest latent variance. "auto" is "entropy" for classes, else "variance".
    goal : {None, "maximize", "minimize"}
        For a regressor with one target: take the rows with the greatest expected improvement on the best row so far.
        None explores, by `criterion`.
    refit_every : "auto", int or None
        How many new rows pass before the hyperparameters are learned again: "auto" for a quarter more than at the
        last fit, None for never. In between, `tell` only updates the posterior, in O(n²) for a kernel machine. With a
        goal, "auto" learns them at every `tell` up to 100 rows.
    random_state : int, RandomState or None
        Seeds random choice, which also serves while the model is unfitted, and the search within bounds.

    Attributes
    ----------
    model : estimator
        The learner's own copy, fitted to all the results that it has been told.
    notes : list of str
        What the last `ask` made of its bounds.

    Examples
    --------
    >>> import bayeselm as be
    >>> pool = np.linspace(0.0, 6.0, 61)[:, None]
    >>> learner = be.ActiveLearner(be.KernelMachineRegressor(random_state=0))
    >>> rows = learner.tell(pool[:30], np.sin(pool[:30, 0])).ask(pool, 3)
    >>> bool(rows.min() >= 30)
    True

    Without a pool, it proposes settings within bounds:

    >>> learner = be.ActiveLearner(be.KernelMachineRegressor(random_state=0), goal="maximize", random_state=0)
    >>> setting = learner.tell(pool[::6], np.sin(pool[::6, 0])).ask(bounds={0: (0.0, 3.0)})
    >>> bool(abs(setting.iloc[0, 0] - np.pi / 2) < 0.3)
    True
    """

    def __init__(
        self,
        model: Estimator,
        criterion: str = "auto",
        *,
        goal: str | None = None,
        refit_every: int | str | None = "auto",
        random_state: Seed = None,
    ) -> None:
        if not isinstance(model, Estimator):
            raise InputError(f"ActiveLearner takes one of bayeselm's estimators; got {type(model).__name__}.")
        if criterion not in CRITERIA:
            raise InputError(f"criterion must be one of {listing(CRITERIA, len(CRITERIA))}; got {criterion!r}.")
        if criterion in ("margin", "uncertainty", "entropy") and not is_classifier(model):
            raise InputError(f'The criterion {criterion!r} needs classes; for regression use "variance".')
        if refit_every not in ("auto", None):
            positive_integer("refit_every", refit_every)
        if goal not in GOALS:
            raise InputError(f'goal must be "maximize", "minimize" or None; got {goal!r}.')
        if goal and is_classifier(model):
            raise InputError(f"Only a number can be {goal}d, and this model predicts classes; leave out the goal.")
        if goal and criterion != "auto":
            raise InputError(f"A goal picks rows by expected improvement, so leave out the criterion {criterion!r}.")
        is_fitted = hasattr(model, "n_features_in_")
        self.model: Any = copy(model)._adopt(model._fitted) if is_fitted else copy(model)
        self.criterion = criterion if criterion != "auto" else "entropy" if is_classifier(model) else "variance"
        self.goal, self.refit_every = goal, refit_every
        self.notes: list[str] = []
        self._rng = check_random_state(random_state)
        self._failed: list[pd.DataFrame] = []
        # A learner that has seen every raw row can also rebuild the layer, and take in new classes.
        self._told: Chunk | None = None
        self._has_seen_all = not is_fitted
        self._count_at_fit = model._fitted.count if is_fitted else 0

    def ask(self, pool: Any = None, n: int = 1, *, bounds: Bounds | None = None, pending: Any = None) -> Any:
        """The `n` rows to label next, the most useful first.

        Each row counts for less once similar rows are in the batch. Rows already labelled come last.

        Parameters
        ----------
        pool : DataFrame, array or None
            The rows to choose from. Without them, new rows are proposed.
        n : int
            How many rows to give.
        bounds : dict or None
            For new rows, by the name or position of an input: a (low, high) pair, a list of categories, or one fixed
            value. Other inputs keep to their training range or categories. An input that has held only whole numbers
            gets whole numbers, unless its bounds are floats. New rows keep to any linear relation that all the
            training rows obey, such as shares that add up to 100. A positive range whose ends differ more than a
            hundredfold is searched on a logarithmic scale.
        pending : DataFrame or array, optional
            Rows whose results are still to come. They count as the first of this batch.

        Returns
        -------
        array or DataFrame
            Positions in the pool, or else the new rows.
        """
        n = positive_integer("n", n)
        pending, self.notes = pending if pending is not None and len(pending) else None, []
        if pool is None:
            return self._propose(n, bounds, pending)
        if bounds is not None:
            raise InputError("bounds are for proposing new rows; give a pool or bounds, but not both.")
        if n > len(pool):
            raise InputError(f"{n:,} rows were asked for, but the pool has only {len(pool):,}.")
        if not self._count_at_fit:
            return self._first_picks(pool, n, pending)
        Z = self.model._encode(pool).Z
        return self._choose(Z, n, self._choice(Z, pending))

    def _propose(self, n: int, bounds: Bounds | None, pending: Any) -> pd.DataFrame:
        space = Space.of(self.model.hidden_._encoder, bounds) if self._count_at_fit else Space.given(bounds)
        self.notes = space.notes
        if not self._count_at_fit:
            return space.rows(space.spread(n, self._rng))
        encoder = self.model.hidden_._encoder
        rows = space.rows(space.spread(max(n, FEWEST_CANDIDATES), self._rng))
        choice = self._choice(encoder.encode(rows).Z, pending)
        if self.criterion != "random":
            rows = space.searched(lambda each: choice.log_worth(encoder.encode(each).Z), n, self._rng)
        if len(rows := rows.drop_duplicates()) < n:
            raise InputError(f"{n:,} rows were asked for, but only {len(rows):,} different ones lie within the bounds.")
        return rows.iloc[self._choose(encoder.encode(rows).Z, n, choice)].reset_index(drop=True)

    def _choice(self, Z: Array, pending: Any) -> Choice:
        """A model that keeps none of its own rows takes the candidates Z for them."""
        fitted, nothing = self.model._fitted, Z[:0]
        known = _known_rows(fitted)
        sample = known or fitted.reservoir or fitted.encoder.donors
        succeeded = sample.Z if sample else Z
        failed = np.vstack([nothing, *(fitted.encoder.encode(rows).Z for rows in self._failed)])
        measure: Doubt | Improvement = Doubt(fitted, self.criterion)
        if self.goal is not None:
            if len(outputs := fitted.targets.outputs) > 1:
                raise InputError(
                    f"A goal needs one target, but the model has {listing(outputs)}; fit it to one of them."
                )
            measure = Improvement.over(fitted.readout, succeeded, self.goal == "maximize")
        return Choice(
            measure,
            log_success(succeeded, failed),
            tried=np.vstack([known.Z if known else nothing, failed]),
            pending=nothing if pending is None else self.model._encode(pending).Z,
        )

    def _choose(self, Z: Array, n: int, choice: Choice) -> Indices:
        return choice.at_random(Z, n, self._rng) if self.criterion == "random" else choice.best(Z, n)

    def _first_picks(self, pool: Any, n: int, pending: Any) -> Indices:
        """At random, as there is no model yet. Rows that are pending, or have failed, come last."""
        order, taken = self._rng.permutation(len(pool)), [*self._failed, *([] if pending is None else [pending])]
        if not taken:
            return order[:n]
        keys = [pd.util.hash_pandas_object(as_frame(rows), index=False).to_numpy() for rows in (pool, *taken)]
        return order[np.argsort(np.isin(keys[0], np.concatenate(keys[1:]))[order], kind="stable")][:n]

    def tell(self, X: Any, y: Any, exposure: Any = None) -> Self:
        """Add labelled rows. An unfitted model waits until its inputs, and any classes, vary.

        Parameters
        ----------
        X : DataFrame or array
            The rows.
        y : array or DataFrame
            Their labels or results. A missing one (NaN or None) is a run that failed: the model learns nothing from
            it, and the search learns where runs fail.
        exposure : float or array, optional
            For counts, as in `fit`. It must come with all rows or with none, and a goal is then about the rate.

        Returns
        -------
        self
        """
        frame = as_frame(X)
        results = as_targets(y, len(frame), allow_missing=True)
        has_failed = results.isna().all(axis=1).to_numpy()
        if not has_failed.any():
            self._learn_from(X, y, exposure)
            return self
        failed, kept = frame[has_failed].copy(), np.flatnonzero(~has_failed)
        if self._count_at_fit:
            self.model._fitted.encoder.encode(failed)  # Refuses the wrong columns now, and not at every later ask.
        if len(kept):
            results = results.iloc[kept].infer_objects()
            exposures = np.asarray(exposure)[kept] if np.ndim(exposure) else exposure
            self._learn_from(frame.iloc[kept], results.iloc[:, 0] if is_vector(y) else results, exposures)
        self._failed.append(failed)
        return self

    def _learn_from(self, X: Any, y: Any, exposure: Any) -> None:
        chunk = Chunk.of(X, y, self.model._fitted.next_position if self._count_at_fit else 0, exposure=exposure)
        if self._count_at_fit and self.model._fitted.readout.takes_exposure != (exposure is not None):
            raise InputError("exposure must come with all of a model's rows, or with none.")
        if not self._has_seen_all:
            self.model._encode(chunk.X)  # Warns of whatever the fixed column rules cannot take in.
            fitted = self.model._fitted
            if self._outgrows_likelihood(chunk) and (rows := _known_rows(fitted)) is not None:
                fitted, rows = _listed(fitted, chunk), rows.followed_by(fitted.coding(chunk))
            else:
                fitted = _extended(fitted, chunk)
                rows = _known_rows(fitted) if self._is_due(fitted.count) else None
            if rows is not None:
                fitted, self._count_at_fit = self._relearned(fitted, rows), fitted.count
            self.model._adopt(fitted)
            return
        if self._told is None:
            told, self._is_flat = chunk.copy(), is_vector(y)
        else:
            chunk = self._completed(chunk, self._told)
            told = Chunk.joined([self._told, chunk.aligned_with(self._told, "the learner")])
        if self._count_at_fit and not (
            self._is_due(len(told.X)) or self._has_new_class(chunk) or self._outgrows_likelihood(chunk)
        ):
            self.model._adopt(_extended(self.model._fitted, chunk))
        elif self._count_at_fit or self._can_start(told):
            fresh = clone(self.model).set_params(hidden=self.model.hidden)
            self.model = fresh.fit(told.X, told.y.iloc[:, 0] if self._is_flat else told.y, **told.extras)
            self._count_at_fit = len(told.X)
        self._told = told

    def _completed(self, chunk: Chunk, told: Chunk) -> Chunk:
        """Proposed rows lack the columns that the model ignores, which are filled so that it still does."""
        if not self._count_at_fit or is_named(chunk.X) != is_named(told.X):
            return chunk
        X = chunk.X.copy()
        for (name, cells), column in zip(told.X.items(), self.model.hidden_._encoder.columns, strict=True):
            if isinstance(column, UnusedColumn) and (name not in X or X[name].isna().all()):
                if cells.nunique() > 1 and cells.dtype.kind in "iuf":
                    X[name] = cells.max() + 1 + np.arange(len(X))
                else:
                    X[name] = None if cells.nunique() > 1 else cells.iloc[0]
        return chunk._replace(X=X)

    def _can_start(self, told: Chunk) -> bool:
        columns = (learn_column(str(name), cells, "unit") for name, cells in told.X.items())
        has_inputs = not all(isinstance(column, UnusedColumn) for column in columns)
        return has_inputs and len(label_counts(told.y) if is_classifier(self.model) else told.X) > 1

    def _is_due(self, count: int) -> bool:
        if isinstance(self.refit_every, str):
            return count >= _AUTO_GROWTH * self._count_at_fit or bool(self.goal and count <= _FEW_EXPERIMENTS)
        return self.refit_every is not None and count >= self._count_at_fit + self.refit_every

    def _has_new_class(self, chunk: Chunk) -> bool:
        return is_classifier(self.model) and not label_counts(chunk.y).index.isin(self.model.classes_).all()

    def _outgrows_likelihood(self, chunk: Chunk) -> bool:
        """As a first zero does a logarithm. That calls for a refit, unless none is allowed."""
        if self.refit_every is None or is_classifier(self.model):
            return False
        return not self.model._fitted.readout.can_take(self.model._fitted.coding(chunk))

    def _relearned(self, fitted: Fitted, rows: EncodedRows) -> Fitted:
        training = fitted.training_on(rows)
        readout = self.model._learn(training)
        fresh = Fitted.of(fitted.layer, fitted.coding, readout, training, keep=False)
        return replace(fitted, readout=fresh.readout, link=fresh.link)


def _known_rows(fitted: Fitted) -> EncodedRows | None:
    """All the training rows, if the model keeps them."""
    if (rows := fitted.readout.known_rows()) is not None:
        return rows
    return fitted.reservoir if fitted.reservoir is not None and len(fitted.reservoir) == fitted.count else None


def _listed(fitted: Fitted, chunk: Chunk) -> Fitted:
    """With further rows counted among its own, though the readout has yet to learn from them."""
    rows, targets = fitted.coding(chunk), fitted.targets
    return replace(
        fitted,
        targets=targets.counting(chunk.y) if isinstance(targets, ClassTargets) else targets,
        count=fitted.count + len(rows),
        register=fitted.register.followed_by(Register.of(rows)),
        reservoir=fitted.reservoir and fitted.reservoir.followed_by(rows).at_most(Budget.learning_rows),
    )


def _extended(fitted: Fitted, chunk: Chunk) -> Fitted:
    """At the same hyperparameters and the same link."""
    return replace(_listed(fitted, chunk), readout=fitted.readout.extended(fitted.coding(chunk)))
