"""Many nets at once, ranked."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from numpy.typing import ArrayLike
from sklearn.base import clone

from minnow._autoencoder import MinnowAutoencoder
from minnow._classifier import MinnowClassifier
from minnow._library import COLUMN_OPTIONS, OPTIONS, Handle, each, lib, option_name, parameter_name
from minnow._loading import parameters_of
from minnow._model import Model, make_options, spell_option
from minnow._regressor import MinnowRegressor
from minnow._streaming import Batch
from minnow._watch import Watch, figures, figures_of


class SweepResult(NamedTuple):
    leaderboard: list[dict[str, Any]]  # the candidates, from the best; pandas.DataFrame takes it
    model: (
        MinnowClassifier | MinnowRegressor | MinnowAutoencoder
    )  # the best `top`, with all their folds


def _axes(axes: Mapping[str, Iterable[Any]] | None, joint: str) -> str | None:
    if not isinstance(axes, Mapping | None):
        raise TypeError(f"grid and ranges are each one dict of names and values, not {axes!r}")
    parts = []
    for name, values in (axes or {}).items():
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise TypeError(f"the values of {name} must be a list, not {values!r}")
        if None in (values := list(values)):
            raise ValueError(f"the values of {name} include None; write its default out")
        option = option_name(name) if option_name(name) in OPTIONS else name
        parts.append(f"{option}={joint.join(map(spell_option, values))}")
    return ";".join(parts) or None


def _typed(value: str) -> Any:
    try:
        return json.loads(value)
    except ValueError:
        return value


def _leaderboard(handle: Handle) -> list[dict[str, Any]]:
    names = [name.decode() for name in each(lib.minnow_sweep_name, handle)]
    keys = [f"param_{parameter_name(name) if name in OPTIONS else name}" for name in names]
    cursor = Handle(lib.minnow_cursor_free, lib.minnow_cursor_create, handle)
    return [
        {
            "id": found[0].id,
            **{key: _typed(found[0].values[index].decode()) for index, key in enumerate(keys)},
            "seed": found[0].seed,
            "mean": found[0].mean,
            "spread": found[0].spread,
            "diverged": found[0].diverged,
            "top": found[0].in_model,
            **figures(found[0]),
        }
        for found in each(lib.minnow_cursor_candidate, cursor)
    ]


def sweep(
    estimator: MinnowClassifier | MinnowRegressor | MinnowAutoencoder,
    X: Any,
    y: ArrayLike | None = None,
    *,
    search: int | None = None,
    grid: Mapping[str, Iterable[Any]] | None = None,
    ranges: Mapping[str, Sequence[float | str]] | None = None,
    random: int | None = None,
    seeds: int | None = None,
    folds: int | None = None,
    top: int | None = None,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | str | None = None,
    time: ArrayLike | str | None = None,
    eval_set: tuple[Any, ArrayLike] | list[tuple[Any, ArrayLike]] | None = None,
) -> SweepResult:
    """Trains many nets at once, as `minnow sweep` does, and ranks them by their validation loss.

    estimator : has the parameters that all the nets share. It is left as it is.
    search : try that many configurations of minnow's own choosing, and keep the ensemble that
        validates best. The model's estimate_ is its score on rows that had no say in any choice.
    grid : the values to try for a parameter, or for a {name} in the layers: {"lr": [0.01, 0.1]}.
    ranges, random : what to draw from, and how often: {"lr": (1e-4, 1e-1, "log")}.
    seeds, folds : train each configuration from that many seeds, and on that many folds.
    top : how many of the best candidates the model averages.
    sample_weight, groups, time, eval_set : as in fit.
    """
    if not isinstance(estimator, MinnowClassifier | MinnowRegressor | MinnowAutoencoder):
        raise TypeError(
            "estimator is a MinnowClassifier or a MinnowRegressor, or a MinnowAutoencoder, "
            f"not {type(estimator).__name__}"
        )
    estimator = clone(estimator)
    split = estimator._split(groups, time, eval_set)
    data, settings = estimator._prepare(Batch(X, y, sample_weight), split, search=search)
    if "folds" in settings:
        raise ValueError("folds is an argument of sweep; take it out of options")
    if settings.get("eval-every"):
        raise ValueError(
            "a sweep evaluates each net only at its end; take eval_every out of options"
        )
    space = {"grid": _axes(grid, ","), "range": _axes(ranges, ":"), "random": random}
    counts = {"search": search, "seeds": seeds, "folds": folds, "top": top}
    options = make_options(settings | space | counts)

    def run() -> tuple[list[dict[str, Any]], Model] | None:
        handle = Handle(lib.minnow_sweep_free, lib.minnow_sweep_create, options, data.handle, None)
        lib.minnow_sweep_check_model(handle)
        stopped = lib.minnow_sweep_run(handle)
        if search:
            estimator.estimate_ = figures_of(lib.minnow_sweep_describe(handle)[0].estimate)
        return None if stopped else (_leaderboard(handle), Model(lib.minnow_sweep_model, handle))

    watch = Watch(estimator.verbose)
    outcome = watch.run(run)
    assert outcome  # a stop has raised
    leaderboard, model = outcome
    chosen = parameters_of(model)
    columns = {
        key: value for key, value in (estimator.options or {}).items() if key in COLUMN_OPTIONS
    }
    estimator.set_params(**chosen | {"options": (chosen["options"] or {}) | columns or None})
    estimator._adopt(model, data)
    estimator.device_, estimator.precision_ = watch.device, watch.precision
    return SweepResult(leaderboard, estimator)
