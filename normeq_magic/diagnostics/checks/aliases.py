"""Columns that carry nothing of their own, or nothing but rounding."""

import numpy as np

from ...algebra.basis import Basis
from ...model.estimation import Model
from ...summaries import Array
from ...wording import code, count, listing, names, number, trimmed
from ..finding import Finding, Passed, Remedy
from ..review import Results, Review, remedy

_NEAR = 1e-3  # of the column's SD
_MOST_DECIMALS = 12
_SHOWN = 3


def _shares(model: Model, relation: Array) -> Array:
    """How much each column varies within a relation between shifted columns."""
    gram = model.data.gram
    about_mean = gram.diagonal() - gram[0] ** 2 / gram[0, 0] * model.formula.intercept
    return np.asarray(np.abs(relation) * np.sqrt(np.maximum(about_mean, 0)))


def equation(model: Model, column: int, relation: Array, noise: float = 0.0) -> str:
    """As in `total = indoor + outdoor`, without the terms that are no larger than the noise in each row."""
    shares, root_rows, shift = _shares(model, relation), np.sqrt(model.data.gram[0, 0]), model.solution.basis.shift
    floor = max(1e-7 * shares[column], noise * root_rows)
    members = [c for c in np.flatnonzero(shares > floor).tolist() if c and c != column]
    constant = -Basis(shift).unshifted(relation)[0]
    parts = [(-relation[c], code(model.layout.names[c])) for c in members]
    if abs(constant) > max(floor / root_rows, 1e-9 * np.abs(relation) @ np.abs(shift)):
        parts.insert(0 if not parts or parts[0][0] < 0 else len(parts), (constant, ""))
    text = ""
    for weight, name in parts[:8]:
        size = trimmed(abs(weight), 3 if noise else 6)
        text += f" {'−' if weight < 0 else '+'} " + (size if not name else name if size == "1" else f"{size} × {name}")
    text = text.removeprefix(" +") + (f" + … ({len(parts) - 8:,} more)" if len(parts) > 8 else "")
    return f"{code(model.layout.names[column])} {'≈' if noise else '='}{text or ' 0'}"


def dropped_columns(model: Model) -> tuple[list[int], list[int], dict[int, Array]]:
    """The constant columns, the empty cells of interactions, and the other aliases with their relations."""
    solution, spans, spreads = model.solution, model.layout.span_of, _shares(model, np.ones(len(model.gram)))
    cells = [c for c in solution.empty.tolist() if spans[c].sparse and len(spans[c].term) > 1]
    constant, others = sorted(set(solution.empty.tolist()) - set(cells)), {}
    for column, relation in zip(solution.aliased.tolist(), solution.relations, strict=True):
        if model.formula.intercept and spreads[column] <= 1e-14 * np.sqrt(model.data.gram[0, 0]) * (
            abs(solution.basis.shift[column]) + (1e7 if spans[column].sparse else 0)
        ):
            constant.append(column)
        else:
            others[column] = relation
    return sorted(constant), cells, others


def _without(review: Review, columns: list[int], outcome: str) -> tuple[Model | None, tuple[Remedy, ...]]:
    """The fit without the terms that consist of these columns alone."""
    model = review.model
    terms = [span.term for span in model.layout.spans if set(columns).issuperset(span.columns.tolist())]
    tried = review.attempt(model.formula.without(terms)) if terms and not model.options.pinv else None
    return tried, () if tried is None or tried.rows != model.rows else (remedy(outcome, tried),)


def _fate(review: Review, how_many: int) -> str:
    if review.options.pinv:
        return f"{code('--pinv')} picks the shortest of many equally good solutions"
    return "It was dropped" if how_many == 1 else "They were dropped"


def constant_columns(review: Review) -> Results:
    if columns := dropped_columns(review.model)[0]:
        listed, one = names(review.model.layout.names[column] for column in columns), len(columns) == 1
        yield Finding(
            "constant-column",
            "warning",
            f"{listed} {'does' if one else 'do'} not vary in the rows used",
            f"The data cannot show {'its effect' if one else 'their effects'}. {_fate(review, len(columns))}.",
            consequence=0.7,
        )


def exact(review: Review) -> Results:
    model = review.model
    _, cells, relations = dropped_columns(model)
    if not cells and not relations:
        yield Passed("No column is a combination of the others.")
        return
    total, sentences = len(cells) + len(relations), []
    if model.solution.surplus:
        sentences.append(f"There are more columns than the {count(model.rows, 'row')} can determine.")
    else:
        shown = [equation(model, column, relation) for column, relation in list(relations.items())[:_SHOWN]]
        more = f"; and {len(relations) - _SHOWN:,} more" if len(relations) > _SHOWN else ""
        sentences += [f"In every row, {'; '.join(shown)}{more}."] if shown else []
        sentences += [f"No row falls in {names((model.layout.names[c] for c in cells), 4)}."] if cells else []
    shared = ", so the columns on the right carry the shared effect" if relations and not review.options.pinv else ""
    yield Finding(
        "aliased",
        "note" if review.options.pinv else "warning",
        f"{count(total, 'column')} {'adds' if total == 1 else 'add'} nothing to the others",
        f"{' '.join(sentences)} {_fate(review, total)}{shared}.",
        _without(review, [*cells, *relations], "Leaving it out of the formula gives the same fit.")[1],
        ("coefficients",) if relations else (),
        2.0 if relations else 0.7,
    )


def _rounding_noise(values: Array) -> float:
    """The SD of the error made in storing these values to their number of decimals, or as float32."""
    values = values[:2000]
    coarse = np.sqrt(np.mean(np.spacing(values.astype(np.float32)).astype(float) ** 2))
    step = float(coarse) if (values.astype(np.float32) == values).all() else 0.0
    for decimals in range(-6, _MOST_DECIMALS):
        scaled = values * 10.0**decimals
        if np.abs(scaled - scaled.round()).max() <= 1e-15 * np.abs(scaled).max() < 1e-3:
            step = max(step, 10.0**-decimals)
            break
    return step / 12**0.5


def near(review: Review) -> Results:
    model, solution = review.model, review.model.solution
    factor, spans = solution.factor, model.layout.span_of
    if model.penalised or review.inference.df_resid < 3:
        return
    stored = {
        node.text: values for node, values in review.analysis.scan.sample.variables.items() if node.kind == "column"
    }
    values = {c: stored.get(spans[c].term[0].text) for c in model.kept.tolist() if c and spans[c].is_number}
    leftovers = factor.lower.diagonal() * factor.norms[model.kept] / np.sqrt(model.gram[0, 0])
    equations = []
    for position in np.flatnonzero(leftovers < _NEAR * review.analysis.deviations[model.kept]):
        column = int(model.kept[position])
        if values.get(column) is None:
            continue
        relation = solution.basis.to_shifted(factor.leftovers(model.kept == column))[0]
        noises = [relation[c] * _rounding_noise(own) for c, own in values.items() if own is not None and relation[c]]
        if leftovers[position] <= 1.5 * np.linalg.norm(noises):
            review.near_aliases.append(column)
            equations.append(equation(model, column, relation, 3 * leftovers[position]))
    if equations:
        yield _near_finding(review, equations)


def _near_finding(review: Review, equations: list[str]) -> Finding:
    model = review.model
    listed = names(model.layout.names[column] for column in review.near_aliases)
    tried, remedies = _without(review, review.near_aliases, "")
    if tried is not None and remedies:
        before = dict(zip(model.names, model.coefficients, strict=True))
        moves = [
            (abs(after - before[name]) * review.analysis.deviations[model.layout.names.index(name)], name, after)
            for name, after in zip(tried.names, tried.coefficients, strict=True)
            if name in before
        ]
        _, name, after = max(moves, default=(0, "", 0))
        moved = f", {code(name)} goes from {number(before[name])} to {number(after)}" if name else " nothing is lost"
        remedies = (remedy(f"Without {listed}{moved}.", tried),)
    return Finding(
        "near-alias",
        "warning",
        f"{listed} {'repeats' if len(equations) == 1 else 'repeat'} other columns, up to rounding",
        f"{listing(equations, _SHOWN + 1)}. Only the rounding of the stored values separates their coefficients, which are noise.",
        remedies,
        ("coefficients",),
        8.0,
    )
