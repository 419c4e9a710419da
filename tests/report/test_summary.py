"""The verdict's sentence, and the figures that a fix promises."""

import re
from itertools import product

import pytest

from normeq_magic import fit
from normeq_magic.diagnostics.finding import Skipped
from normeq_magic.diagnostics.verdict import ASPECTS, Verdict
from normeq_magic.report.summary import fit_section, sentence
from tests.notebook.shell import loaded_shell


@pytest.mark.parametrize("given", [ASPECTS, ("coefficients", "predictions")])
def test_the_sentence_says_of_each_aspect_what_the_verdict_does(ames, given):
    model = fit(ames, "price ~ area")._model
    for causes in product(["", "one flaw", "another"], repeat=len(given)):
        skipped = tuple(Skipped(cause, (aspect,)) for aspect, cause in zip(given, causes, strict=True) if cause)
        verdict = Verdict((), (), skipped, given)
        said, style = sentence(model, verdict)
        assert all(said.count(aspect) == 1 for aspect in ASPECTS)
        for aspect, cause in verdict.causes.items():
            assert re.search(rf"Take care with [^;]*{aspect}[^(]*\({cause}\)", said)
        for aspect in verdict.sound:
            assert re.search(rf"no reason to doubt [^.]*{aspect}|; [^.]*{aspect}[^.]* pass the checks", said)
        assert ("has no intervals" in said) == ("intervals" not in given)
        assert ("does not show cause" in said) == (style == "calm") == (not verdict.causes)


def test_an_exact_fit_names_its_doubts_too(ames):
    result = fit(ames.eval("twice = 2 * area"), "twice ~ area")
    said = sentence(result._model, result._verdict).text
    assert "exactly. Take care with the coefficients, intervals and predictions (" in said


def figures(result):
    table = fit_section(result._analysis)[1]
    return {column.title: cell for column, cell in zip(table.columns, table.rows[0].cells, strict=True)}


@pytest.mark.parametrize(("options", "name"), [("", "RMSE"), ("--weights quality", "weighted RMSE")])
def test_the_next_report_shows_the_error_that_a_log_promises(ames, options, name):
    promise = re.compile(rf"held-out {name} in `price` goes from \S+ to ([\d,]+)")
    with loaded_shell(df=ames) as shell:
        first = shell.run_cell(f"%%normeq df price ~ area + age + quality {options}").result
        remedies = [remedy for finding in first.findings for remedy in finding.remedies]
        outcome, cell = next(remedy for remedy in remedies if promise.search(remedy.outcome))
        assert figures(shell.run_cell(cell).result)[f"Held-out {name} in `price`"] == promise.search(outcome)[1]


def test_a_scaled_response_has_the_held_out_error_of_its_column(ames):
    scaled = figures(fit(ames, "I(price / 1000) ~ area"))
    assert scaled["Held-out RMSE in `price`"] == figures(fit(ames, "price ~ area"))["Held-out RMSE"]


@pytest.mark.parametrize(("response", "options"), [("price", {}), ("I(price^2)", {}), ("log(price)", {"cv": 0})])
def test_no_error_in_the_columns_units_where_there_is_none_to_add(ames, response, options):
    assert not any(" in " in title for title in figures(fit(ames, f"{response} ~ area", **options)))
