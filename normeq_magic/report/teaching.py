"""The derivation and the gradient descent, set out for a student."""

from collections.abc import Sequence

from ..algebra.descent import CONVERGED, Trajectory
from ..model.fitted import Model
from ..model.teaching import Derivation, resolved
from ..summaries import Array
from ..wording import code, count, names, number, trimmed
from . import plots
from .document import Document, Element, Heading, Row, Table, Text

_DIGITS = 6
_MATRIX_SIDE = 6  # rows or columns shown, the dots included
_DESCENT_ROWS = 20
_MEANINGS = {"Ω⁻¹": "Ω is the covariance of the errors.", "W": "W holds the weights on its diagonal."}


def _elided(size: int, most: int = _MATRIX_SIDE) -> list[int | None]:
    """The positions to show, with None for those left out."""
    return list(range(size)) if size <= most else [*range(most - 2), None, size - 1]


def _entry(value: float) -> str:
    """Leading zeros would be hard to count in a matrix."""
    return f"{value:.{_DIGITS - 1}e}".replace("e-0", "e-") if 0 < abs(value) < 1e-3 else trimmed(value, _DIGITS)


def _matrix(values: Array, row_names: Sequence[str], column_names: Sequence[str], more_rows: bool = False) -> Table:
    columns = _elided(len(column_names))
    rows = []
    for i in _elided(len(row_names)) + [None] * more_rows:
        if i is None:
            rows.append(Row(["⋮", *("⋱" if j is None else "⋮" for j in columns)]))
        else:
            entries = ("⋯" if j is None else _entry(values[i, j]) for j in columns)
            rows.append(Row([code(row_names[i]), *entries]))
    titles = ("⋯" if j is None else code(column_names[j]) for j in columns)
    return Table([Heading("", "name"), *(Heading(title, "right") for title in titles)], rows)


def _between(model: Model) -> str:
    """What stands between Xᵀ and X."""
    if not model.supports("independent rows"):
        return "Ω⁻¹"
    return "W" if model.survey.selection.weights or not model.design.only_weighted else ""


def _symbols(model: Model) -> list[str]:
    sentences = [_MEANINGS[between]] if (between := _between(model)) else []
    if ridge := model.parameters.get("ridge"):
        sentences.append(f"λ is {trimmed(ridge)}, and D holds each predictor's variance on its diagonal.")
    return sentences


def _about_design(model: Model, xtx: str) -> str:
    sentences = [f"X has {count(model.rows, 'row')} and {count(len(model.kept), 'column')}; y is the last column here."]
    if model.formula.intercept:
        sentences.append("The column of ones carries the intercept.")
    if dropped := [model.layout.names[column] for column in model.solution.dropped]:
        sentences.append(f"X leaves out {names(dropped)}, which would make {xtx} singular.")
    return " ".join(sentences)


def _one_unknown(name: str, right: Array, lower: Array, solved: Array, end: int) -> str:
    """The division that starts a triangular solve, at its first row (0) or its last (-1)."""
    above, below, result = map(_entry, (right[end], lower[end, end], solved[end]))
    row = "last" if end else "first"
    return f"The {row} row has one unknown: {name} = {above} / {below} = {result}. Each further row adds one more."


def steps_document(model: Model, found: Derivation) -> Document:
    terms = [model.layout.names[column] for column in model.kept]
    between = _between(model)
    penalised = model.solution.penalty is not None
    xtx = f"Xᵀ{between}X"
    xty = f"Xᵀ{between}y"
    system = f"{xtx} + λD" if penalised else xtx
    loss = "penalised squared error" if penalised else "squared error"
    aim = f"The {loss} of {code(model.formula.text)} is least where ({system}) θ = {xty}."
    blocks: list[Element] = [
        Text("The normal equation, step by step", "title"),
        Text(" ".join([aim, *_symbols(model)])),
    ]
    numbers = iter(range(1, 8))

    def step(title: str, explanation: str, table: Table) -> None:
        blocks.extend([Text(f"{next(numbers)}. {title}", "heading"), Text(explanation, "muted"), table])

    step(
        "The design X and the response y",
        _about_design(model, xtx),
        _matrix(found.head, found.labels, [*terms, model.layout.names[-1]], model.rows > len(found.head)),
    )
    step(
        f"The cross-products {xtx}",
        f"Each entry multiplies two columns row by row{f', through {between},' if between else ''} and adds up.",
        _matrix(found.xtx, terms, terms),
    )
    step(f"The cross-products {xty}", "The same, for each column against y.", _matrix(found.xty[:, None], terms, [xty]))
    step(
        f"The inverse ({system})⁻¹",
        f"The textbook's answer is θ = ({system})⁻¹ {xty}. The next three steps reach it with less work and rounding.",
        _matrix(found.inverse, terms, terms),
    )
    step("The Cholesky factor L", f"L is lower triangular, and L Lᵀ = {system}.", _matrix(found.cholesky, terms, terms))
    step(
        f"Solve L z = {xty}, from the top",
        _one_unknown("z", found.xty, found.cholesky, found.forward, 0),
        _matrix(found.forward[:, None], terms, ["z"]),
    )
    step(
        "Solve Lᵀ θ = z, from the bottom",
        _one_unknown("θ", found.forward, found.cholesky, found.theta, -1),
        _matrix(found.theta[:, None], terms, ["θ"]),
    )
    if len(model.reported) > len(model.kept):
        spread = "then spreads θ over the aliased columns too, as the shortest vector with the same fit."
        blocks.append(Text(f"{code('--pinv')} {spread}"))
    blocks.append(Text("The solver takes these steps on centred and scaled columns, which keeps more digits.", "muted"))
    return blocks


def _outcome(path: Trajectory) -> Text:
    reached = f"‖θ − θ̂‖ = {number(path.distances[-1], 2)} after {count(len(path.losses) - 1, 'epoch')}"
    limit = number(path.largest_stable_rate)
    if path.outcome == "converged":
        return Text(f"It converged: {reached}, under {CONVERGED:g}.", "calm")
    if path.outcome == "diverged":
        return Text(f"It diverged: {reached}. The rate must stay below {limit}.", "alarm")
    if path.rate < path.largest_stable_rate / 4:
        advice = f"Raise the rate, which is stable below {limit}."
    else:
        advice = "Add epochs: correlated columns slow it down."
    return Text(f"It stalled: {reached}, still over {CONVERGED:g}. {advice}", "alarm")


def descent_document(model: Model, path: Trajectory, params: Array) -> Document:
    exact = resolved(model.solution.coefficients[model.kept], model)
    rows = []
    for i in _elided(len(exact), _DESCENT_ROWS):
        if i is None:
            rows.append(Row(["⋮"] * 3))
        else:
            name = code(model.layout.names[model.kept[i]])
            rows.append(Row([name, number(params[i], _DIGITS), number(exact[i], _DIGITS)]))
    between = _between(model)
    gradient = f"Xᵀ{between}(Xθ − y)"
    gradient = gradient if model.solution.penalty is None else f"({gradient} + λDθ)"
    gradient += " / n" if model.survey.selection.weights is None else " / Σw"
    start = f"From θ = 0 at rate α = {trimmed(path.rate, 3)}, with the columns and the response standardised."
    return [
        Text("Gradient descent beside the normal equation", "title"),
        Text(f"Each epoch steps down the gradient: θ ← θ − α · {gradient}."),
        Text(" ".join([start, *_symbols(model)]), "muted"),
        _outcome(path),
        Table([Heading("Term", "name"), Heading("Descent"), Heading("Normal equation")], rows),
        plots.descent_picture(path),
    ]
