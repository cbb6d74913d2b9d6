"""LightGBM and CatBoost on a table, with their defaults and one thread."""

import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor


def read_inputs(paths: list[Path], about: dict[str, Any]) -> tuple[Any, Any, int]:
    """Both files' inputs and targets, and how many rows the first has. Neither peer reads dates,
    so a date becomes the parts that minnow takes from it."""
    parts = [pd.read_csv(path) for path in paths]
    table = pd.concat(parts, ignore_index=True).drop(columns=about["drop"])
    targets = table.pop(about["target"]).to_numpy()
    for name in about["dates"]:
        dates = pd.to_datetime(table.pop(name), utc=True).dt
        for part in "month", "weekday", "hour":
            table[f"{name} {part}"] = getattr(dates, part)
    table.columns = [f"c{i}" for i in range(table.shape[1])]
    return table, targets, len(parts[0])


def score_peers(train: Path, test: Path, about: dict[str, Any]) -> dict[str, dict[str, float]]:
    """Each peer's test loss, and the CPU seconds of its fit."""
    table, targets, rows = read_inputs([train, test], about)
    texts = list(table.select_dtypes(exclude=["number", "bool"]))
    numeric = about["task"] == "regression"
    if not numeric:
        targets = pd.factorize(targets, sort=True)[0]
    lightgbm = (LGBMRegressor if numeric else LGBMClassifier)(n_jobs=1, verbose=-1)
    catboost = (CatBoostRegressor if numeric else CatBoostClassifier)(
        thread_count=1, verbose=0, cat_features=texts, allow_writing_files=False
    )
    as_categories, as_words = table.copy(), table.copy()
    as_categories[texts] = table[texts].astype("category")
    as_words[texts] = table[texts].fillna("(none)").astype(object)
    scores = {}
    for peer, model, inputs in (
        ("lightgbm", lightgbm, as_categories),
        ("catboost", catboost, as_words),
    ):
        begun = time.process_time()
        model.fit(inputs[:rows], targets[:rows])
        seconds, truth = time.process_time() - begun, targets[rows:]
        if numeric:
            loss = np.sqrt(np.square(model.predict(inputs[rows:]) - truth).mean())
        else:
            right = np.take_along_axis(model.predict_proba(inputs[rows:]), truth[:, None], 1)
            loss = -np.log(np.maximum(right, 1e-7)).mean()
        scores[peer] = {"loss": float(loss), "cpu_seconds": seconds}
    return scores
