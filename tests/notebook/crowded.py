"""Reports with more and longer findings than any table gives."""

from dataclasses import replace

from normeq_magic import fit
from normeq_magic.diagnostics.finding import Finding, Remedy
from normeq_magic.report.summary import main_sections

LONG_NAME = "the_area_of_the_lot_in_square_feet_as_surveyed_in_2010"
FORMULA = f"price ~ area + {LONG_NAME} + " + " + ".join(f"I(age > {years})" for years in range(4, 100, 4))
CAUSES = {
    "coefficients": f"a sign that `{LONG_NAME}` reverses",
    "intervals": f"rows grouped by `{LONG_NAME}`",
    "predictions": f"unequal spread along `{LONG_NAME}`",
}


def finding(severity, position):
    aspect, cause = list(CAUSES.items())[position % 3]
    title = (
        f"The {severity} numbered {position} is about `<b>面积</b>`" + f" and `{LONG_NAME}`" * (position % 4 != 3) * 3
    )
    evidence = f"The residuals of `{LONG_NAME}` are 3.0 times as wide in {severity} {position} as elsewhere. " * 3
    remedies = tuple(
        Remedy("Held-out RMSE goes from 39,666 to 35,783. " * 3, f"%%normeq df {FORMULA} --cv {3 * position + way}")
        for way in range(2, 5)
    )
    return Finding("made-up", severity, title, evidence, remedies=remedies, affects=(aspect,), cause=cause)


def findings(warnings, notes):
    return (*(finding("warning", n) for n in range(warnings)), *(finding("note", n) for n in range(notes)))


def crowded_document(ames, found):
    frame = ames.rename(columns={"lot": LONG_NAME})
    result = fit(frame, FORMULA, weights=" + ".join([LONG_NAME] * 5), where="quality > 2", cov="HC1")
    return main_sections(result._analysis, replace(result._verdict, findings=found))
