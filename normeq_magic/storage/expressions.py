"""Expressions as trees. Each node carries what the fit learnt of it, so reading them fills a survey."""

from typing import Any

import pandas as pd

from ..design.filling import Filled, Recoded
from ..design.levels import Levels
from ..design.survey import Survey
from ..errors import NormeqError
from ..formula.learnt import NaturalSplines, Polynomials, Powers, Splines, Standardiser
from ..formula.nodes import Node
from ..text.reading import Reading
from ..text.spelling import Dates, Numbers
from ..wording import code
from .file import Record, array, plain
from .vocabulary import METHODS, Unlisted, plain_value, value_from

_KINDS = {
    "column", "constant", "operator", "function", "learnt", "category", "lag", "combination", "attribute", "item",
    "call",
}  # fmt: skip


def plain_node(node: Node, survey: Survey) -> Record:
    saved: Record = {"kind": node.kind, "text": node.text}
    try:
        if node.kind not in _KINDS or (node.kind == "attribute" and node.value not in METHODS):
            raise Unlisted
        saved["value"] = plain_value(node.value)
        if node.args:
            saved["args"] = [plain_node(arg, survey) for arg in node.args]
        if node.keywords:
            saved["keywords"] = {
                name: plain_node(given, survey) if node.kind == "call" else plain_value(given)
                for name, given in node.keywords.items()
            }
        if node.kind == "learnt":
            saved["learnt"] = _plain_transform(survey.state.transforms[node])
    except Unlisted:
        raise NormeqError(
            f"{code(node.text)} cannot be saved: a file holds no code, only plain values and common functions.",
            "Add the term's values to the data as a column, and fit with that.",
        ) from None
    return saved | {"read": _plain_reading(node, survey)} if node.kind == "column" else saved


def node_from(saved: Record, survey: Survey) -> Node:
    kind = saved["kind"]
    value = value_from(saved["value"])
    if kind not in _KINDS or (kind == "attribute" and value not in METHODS):
        raise ValueError(f"it holds the unknown {kind} {value!r:.60}")
    args = tuple(node_from(arg, survey) for arg in saved.get("args", ()))
    keywords = {
        name: node_from(given, survey) if kind == "call" else value_from(given)
        for name, given in saved.get("keywords", {}).items()
    }
    node = Node(kind, value, args, keywords, saved["read"]["usage"] if kind == "column" else "auto", saved["text"])
    if kind == "column":
        _restore_reading(node, saved["read"], survey)
    if kind == "learnt":
        survey.state.transforms[node] = _transform_from(node, saved["learnt"])
    return node


def plain_levels(levels: Levels) -> list[Any]:
    """Labels of another type match a level by its text. Whole numbers stay, since they match faster."""
    return list(levels.labels.tolist() if levels.labels.dtype.kind in "iu" else levels.texts)


def levels_from(node: Node, saved: list[Any]) -> Levels:
    if not (labels := pd.Index(saved)).is_unique:
        raise NormeqError(f"Two levels of {code(node.label)} are written alike.")
    return Levels(node, labels)


def _plain_reading(column: Node, survey: Survey) -> Record:
    saved: Record = {"usage": column.usage, "holds": survey.kinds[column]}
    if zone := survey.zones.get(column):
        saved["zone"] = str(zone)
    match survey.readings.get(column):
        case Reading(parser=Numbers(decimal_comma, unit, aligned)):
            saved["numbers"] = {"decimal_comma": decimal_comma, "unit": unit, "aligned": aligned}
        case Reading(parser=Dates(day_first), utc=utc):
            saved["dates"] = {"day_first": day_first, "utc": utc}
    return saved


def _restore_reading(column: Node, saved: Record, survey: Survey) -> None:
    survey.kinds[column] = saved["holds"]
    if zone := saved.get("zone"):
        survey.zones[column] = pd.DatetimeTZDtype(tz=zone).tz
    if style := saved.get("numbers"):
        survey.readings[column] = Reading(column, Numbers(style["decimal_comma"], style["unit"], style["aligned"]))
    if style := saved.get("dates"):
        survey.readings[column] = Reading(column, Dates(style["day_first"]), utc=style["utc"])


def _plain_transform(transform: Any) -> Record:
    match transform:
        case Standardiser(mean, spread):
            return {"mean": mean, "spread": spread}
        case Powers(degree):
            return {"powers": degree}
        case Polynomials(origin, centres, spreads, rows):
            return {"origin": origin, "centres": plain(centres), "spreads": plain(spreads), "rows": rows}
        case Splines(knots, degree):
            return {"knots": plain(knots), "degree": degree}
        case NaturalSplines(knots):
            return {"natural_knots": plain(knots)}
        case Filled(medians, suffixes):
            return {"medians": medians, "suffixes": suffixes and list(suffixes)}
        case Recoded(known, labels, for_gaps, for_others):
            return {"known": plain_levels(known), "labels": labels.tolist(), "gaps": for_gaps, "others": for_others}
    raise Unlisted


def _transform_from(node: Node, saved: Record) -> Any:
    match saved:
        case {"mean": mean, "spread": spread}:
            return Standardiser(float(mean), float(spread))
        case {"powers": int(degree)}:
            return Powers(degree)
        case {"origin": origin, "centres": centres, "spreads": spreads, "rows": rows}:
            return Polynomials(float(origin), array(centres, -1), array(spreads, -1), float(rows))
        case {"knots": knots, "degree": int(degree)}:
            return Splines(array(knots, -1), degree, exact=True)
        case {"natural_knots": knots}:
            return NaturalSplines(array(knots, -1), exact=True)
        case {"medians": medians, "suffixes": suffixes}:
            return Filled(array(medians, -1).tolist(), suffixes and tuple(suffixes), exact=True)
        case {"known": known, "labels": labels, "gaps": int(for_gaps), "others": int(for_others)}:
            return Recoded(levels_from(node, known), pd.Index(labels), for_gaps, for_others)
    raise ValueError(f"it lacks what {code(node.text)} learnt")
