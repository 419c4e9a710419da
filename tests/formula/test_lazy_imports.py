"""Names that a notebook has imported lazily, and not yet used."""

import pytest
from numpy.testing import assert_allclose

from normeq_magic import fit
from tests.notebook.shell import loaded_shell


@pytest.mark.parametrize(
    ("imports", "term", "same"),
    [
        ("lazy import numpy as np", "np.log(area)", "log(area)"),
        ("lazy from numpy import cbrt", "cbrt(area)", "area^(1/3)"),
        ("lazy from math import pi", "I(area * pi)", "I(area * 3.141592653589793)"),
        (
            "lazy import numpy as n\nlimit = 900\ndef cap(x): return n.minimum(x, limit)",
            "cap(area)",
            "clip(area, 0, 900)",
        ),
    ],
)
def test_a_formula_sees_what_they_stand_for(ames, imports, term, same):
    with loaded_shell(df=ames) as shell:
        shell.run_cell(imports).raise_error()
        model = shell.run_line_magic("normeq", f"df price ~ {term}")
        shell.user_ns["limit"] = 5000
        assert_allclose(model.predict(ames), fit(ames, f"price ~ {same}").predict(ames))
