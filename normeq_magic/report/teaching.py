"""The derivation and the gradient descent, set out for a student."""

from collections.abc import Sequence

import numpy as np

from ..algebra.descent import CONVERGED, Trajectory
from ..model.estimation import Model
from ..model.teaching import Derivation
from ..summaries import Array
from ..wording import code, count, names, number, trimmed
from .document import Block, Column, Document, Picture, Row, Table, Text

_SHOWN = 6


def _elided(size: int) -> list[int | None]:
    return list(range(size)) if size <= _SHOWN else [*range(_SHOWN - 2), None, size - 1]


def _matrix(values: Array, row_names: Sequence[str], column_names: Sequence[str], more_rows: bool = False) -> Table:
    columns = _elided(len(column_names))
    rows = [
        Row(
            [
                "⋮" if i is None else code(row_names[i]),
                *("⋮" if i is None else "…" if j is None else trimmed(values[i, j], 6) for j in columns),
            ]
        )
        for i in _elided(len(row_names)) + [None] * more_rows
    ]
    return Table([Column("", "name"), *(Column("…" if j is None else code(column_names[j])) for j in columns)], rows)


def steps_document(model: Model, found: Derivation) -> Document:
    terms, options = [model.layout.names[column] for column in model.kept], model.options
    between = "Ω⁻¹" if options.generalised else "W" if options.weights else ""
    xtx, xty = f"Xᵀ{between}X", f"Xᵀ{between}y"
    system = f"({xtx} + λD)" if model.penalised else xtx
    symbols = [
        *["W holds the weights on its diagonal."] * (between == "W"),
        *["Ω is the covariance of the errors."] * options.generalised,
        *[f"λ is {trimmed(model.ridge or 0)}, and D holds each predictor's variance on its diagonal."]
        * model.penalised,
    ]
    dropped = np.union1d(model.solution.aliased, model.solution.empty).astype(int)
    left_out = (
        f" It leaves out {names(model.layout.names[c] for c in dropped)}, which would make {xtx} singular."
        if len(dropped)
        else ""
    )
    ones = " The column of ones carries the intercept." if model.formula.intercept else ""
    size = f"X has {count(model.rows, 'row')} and {count(len(terms), 'column')}."

    def vector(values: Array, name: str) -> Table:
        return _matrix(values[:, None], terms, [name])

    steps: list[tuple[str, str, Table]] = [
        ("The design X and the response y", size + ones + left_out,
         _matrix(found.head, found.labels, [*terms, model.layout.names[-1]], model.rows > len(found.head))),
        (xtx, "Each entry multiplies two columns row by row and adds up the products.", _matrix(found.xtx, terms, terms)),
        (xty, "The same, for each column against y.", vector(found.xty, xty)),
        ("The inverse", f"The textbook's answer is θ = {system if model.penalised else f'({xtx})'}⁻¹ {xty}. The next three steps "
         "reach it with less work and less rounding error.", _matrix(found.inverse, terms, terms)),
        ("The Cholesky factor L", f"L is lower triangular, and L Lᵀ = {system}.", _matrix(found.cholesky, terms, terms)),
        (f"Solve L z = {xty}, from the top", _first_unknown("z", found.xty, found.cholesky, found.forward, 0), vector(found.forward, "z")),
        ("Solve Lᵀ θ = z, from the bottom", _first_unknown("θ", found.forward, found.cholesky, found.theta, -1), vector(found.theta, "θ")),
    ]  # fmt: skip
    blocks: list[Block] = [
        Text("The normal equation, step by step", "title"),
        Text(
            " ".join([f"The squared error of {code(model.formula.text)} is least where {system} θ = {xty}.", *symbols])
        ),
    ]
    for position, (title, explanation, table) in enumerate(steps, 1):
        blocks += [Text(f"{position}. {title}", "heading"), Text(explanation, "muted"), table]
    if options.pinv and len(dropped):
        blocks.append(
            Text(
                f"{code('--pinv')} then spreads θ over the aliased columns too, as the shortest vector with the same fit."
            )
        )
    return [
        *blocks,
        Text("The solver takes these steps on centred and scaled columns, which keeps more digits.", "muted"),
    ]


def _first_unknown(name: str, right: Array, lower: Array, solved: Array, end: int) -> str:
    division = f"{name} = {trimmed(right[end], 6)} / {trimmed(lower[end, end], 6)} = {trimmed(solved[end], 6)}"
    return f"The {'last' if end else 'first'} row has one unknown: {division}. Each further row adds one more."


def descent_document(model: Model, path: Trajectory, params: Array, picture: Picture) -> Document:
    epochs, distance, limit = (
        count(len(path.losses) - 1, "epoch"),
        f"‖θ − θ̂‖ = {number(path.distances[-1], 2)}",
        number(path.largest_stable_rate),
    )
    faster = (
        f"Raise the rate (it is stable below {limit})" if path.rate < path.largest_stable_rate / 4 else "Add epochs"
    )
    outcome = {
        "converged": f"It converged: {distance} after {epochs}, under {CONVERGED:g}.",
        "stalled": f"It stalled: {distance} after {epochs}, still over {CONVERGED:g}. {faster}; correlated columns slow it down.",
        "diverged": f"It diverged: {distance} after {epochs}. The rate must stay below {limit}.",
    }[path.outcome]
    exact = model.solution.coefficients[model.kept]
    rows = [
        Row(
            ["⋮"] if i is None else [code(model.layout.names[model.kept[i]]), number(params[i], 6), number(exact[i], 6)]
        )
        for i in (range(len(exact)) if len(exact) <= 20 else _elided(len(exact)))
    ]
    return [
        Text("Gradient descent beside the normal equation", "title"),
        Text(f"From θ = 0 at rate {trimmed(path.rate, 3)}, with the columns and the response standardised.", "muted"),
        Text(outcome, "calm" if path.outcome == "converged" else "alarm"),
        Table([Column("Term", "name"), Column("Descent"), Column("Normal equation")], rows),
        picture,
    ]
