"""The verdict's sentence, and the figures that a fix promises."""

import re
from itertools import product

import pytest

from normeq_magic import fit
from normeq_magic.diagnostics.finding import Skipped
from normeq_magic.diagnostics.verdict import ASPECTS, Verdict
from normeq_magic.report.summary import sentence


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
