"""The default classifier's log loss on nine tables, beside two standard peers. An interrupted run resumes."""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
from shared import data_folder, journal, show
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import bayeselm as be
from bayeselm.papers import datasets, protocols

FOLDS = 4
# Newer releases of scikit-learn take alpha = 1/C.
PENALTIES = {"alpha": np.logspace(3, -2, 6)} if hasattr(LogisticRegression(), "alpha") else {"C": np.logspace(-3, 2, 6)}


def tables():
    yield "Pima", *datasets.load_pima()
    for n_classes in (2, 4, 8):
        yield f"audio, {n_classes} classes", *protocols.audio_task(*datasets.load_audio_scenes(), n_classes)
    songs = protocols.song_split(datasets.load_songs(), 0)
    yield "songs", pd.concat(songs[:2]), pd.concat(songs[2:])
    for name in ("german_credit", "hypothyroid", "ionosphere", "penguins"):
        yield name, *extra(name)


def extra(name):
    frame = pd.read_csv(next((data_folder() / "extra").glob(f"{name}.csv*")))
    return frame.iloc[:, :-1], frame.iloc[:, -1]


def log_loss(model, X, y):
    """Probabilities are floored at 1e-6, which spares every model the worst of a class that it never saw."""
    return -np.log(
        np.maximum((model.predict_proba(X) * (np.asarray(y)[:, None] == model.classes_)).sum(axis=1), 1e-6)
    ).mean()


def tuned_peer(model, grid):
    numbers = make_pipeline(
        SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True), StandardScaler()
    )
    encoder = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), make_column_selector(dtype_exclude="number")),
    )
    folds = KFold(3, shuffle=True, random_state=0)
    return make_pipeline(encoder, GridSearchCV(model, grid, scoring=lambda *fit: -log_loss(*fit), cv=folds))


MODELS = {
    "1HNBKM": lambda: be.KernelMachineClassifier(random_state=0),
    "Logistic regression": lambda: tuned_peer(LogisticRegression(max_iter=2_000), PENALTIES),
    "Boosted trees": lambda: tuned_peer(
        HistGradientBoostingClassifier(
            max_leaf_nodes=8, l2_regularization=1.0, max_features=0.3, max_bins=63, random_state=0
        ),
        {"max_iter": [30, 100]},
    ),
}


def fold_loss(model_name, X, y, fold):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        warnings.simplefilter("ignore", be.DataWarning)
        train, test = list(StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(X, y))[fold]
        return log_loss(MODELS[model_name]().fit(X.iloc[train], y.iloc[train]), X.iloc[test], y.iloc[test])


def rare_event_auc(model_name, seed):
    """Trained on 1,000 card holders, of whom about 33 default, and tested on the other 9,000."""
    X, y = extra("card_default")
    train, test = np.split(np.random.default_rng(seed).permutation(len(y)), [1_000])
    model = MODELS[model_name]().fit(X.iloc[train], y.iloc[train])
    return roc_auc_score(y.iloc[test], model.predict_proba(X.iloc[test])[:, 1])


def main(names):
    results, rows = journal("classification"), []
    for name, X, y in tables():
        if names and name not in names:
            continue
        ours, *peers = losses = [
            np.mean([results.result(f"{name}/{model}/{k}", partial(fold_loss, model, X, y, k)) for k in range(FOLDS)])
            for model in MODELS
        ]
        rows.append([name, *(f"{loss:.3f}" for loss in losses), f"{ours / min(peers) - 1:+.0%}"])
        print(*rows[-1], sep=" | ", file=sys.stderr, flush=True)
    show(f"Log loss, {FOLDS}-fold", ["Table", *MODELS, "Against the better peer"], rows)
    areas = [f"{np.mean([rare_event_auc(model, seed) for seed in range(5)]):.3f}" for model in MODELS]
    show("AUC on five samples of card defaults", list(MODELS), [areas], text_columns=0)
    results.close()


if __name__ == "__main__":
    main(sys.argv[1:])
