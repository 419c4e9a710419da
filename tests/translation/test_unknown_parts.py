"""Code that passed over a part of a fit would give another fit, so each part that it does not know is refused."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

from normeq_magic import NormeqError, fit
from normeq_magic.design.row_transform import Weighting
from normeq_magic.formula.nodes import Node, column
from normeq_magic.formula.terms import Formula
from normeq_magic.options import Options
from normeq_magic.translation import translate

pytestmark = pytest.mark.parametrize("language", ["statsmodels", "r"])


@pytest.fixture
def training(ames):
    return fit(ames, "price ~ area")._analysis.training


def assert_refused(training, language, name, **changes):
    with pytest.raises(NormeqError, match=f"`{name}` has no translation"):
        translate(replace(training, model=replace(training.model, **changes)), language)


@pytest.mark.parametrize(
    ("kind", "value", "keywords"),
    [
        ("new", 0, {}),
        ("learnt", "new", {}),
        ("operator", "new", {}),
        ("function", len, {}),
        ("category", "C", {"n": 1}),
    ],
)
@pytest.mark.parametrize("in_option", [False, True])
def test_an_expression(training, language, kind, value, keywords, in_option):
    node = Node("function", np.log, (Node(kind, value, (column("area"),), keywords, text="novel"),))
    request = training.model.request
    changes = {"expressions": {"where": node}} if in_option else {"formulas": (request.formulas[0].adding((node,)),)}
    assert_refused(training, language, "novel", request=replace(request, **changes))


@pytest.mark.parametrize("part", ["estimator", "covariance"])
def test_an_estimator_or_its_errors(training, language, part, monkeypatch):
    monkeypatch.setattr(getattr(training.model, part), "name", "novel")
    assert_refused(training, language, "novel")


def test_a_row_transform_ahead_of_the_weights(training, language):
    class Novel(Weighting):
        name = "novel"

    design = training.model.design
    assert_refused(training, language, "novel", design=replace(design, transforms=(Novel(), *design.transforms)))


def test_an_option(training, language, monkeypatch):
    monkeypatch.setattr(Options, "given", lambda _: {"novel": 1})
    assert_refused(training, language, "--novel")


def test_a_part_of_the_formula(training, language, monkeypatch):
    @dataclass(frozen=True, eq=False)
    class Longer(Formula):
        novel: tuple[Node, ...] = (column("area"),)

    old = training.model.formula
    monkeypatch.setattr(training.model.layout, "formula", Longer(old.response, old.terms, old.intercept, old.right))
    assert_refused(training, language, "novel")


@pytest.mark.parametrize(
    ("formula", "options", "subject"),
    [
        ("price ~ area | neighborhood", {}, "Absorbed effects"),
        ("price ~ 1 | area ~ lot", {}, "Instruments"),
        ("price ~ lag(area)", {"time": "index"}, "Lags, leads and differences"),
        ("price ~ area", {"counts": "quality"}, "Counted rows"),
        ("price ~ area", {"cluster": "quality + neighborhood"}, "Errors clustered in several ways"),
    ],
)
def test_what_needs_another_library_is_named(ames, language, formula, options, subject):
    with pytest.raises(NormeqError, match=f"^{subject}.* have no translation"):
        fit(ames, formula, **options).code(language)


def test_filling_a_condition_is_refused(ames, language):
    with pytest.raises(NormeqError, match="hide the gaps"):
        fit(ames, "price ~ fill(frontage > 60)").code(language)
