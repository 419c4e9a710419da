"""The `normeq` line and cell magic."""

import textwrap
from collections import ChainMap
from collections.abc import Mapping
from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic import Magics, line_cell_magic, magics_class, needs_local_scope, no_var_expand

from ..api.comparison import Comparison
from ..api.entry import fit_all
from ..api.extras import Extras
from ..api.result import Fit
from ..errors import NormeqError, Place, did_you_mean
from ..options import OPTIONS, flag, read_values
from .cell import ALL_OPTIONS, parse_cell, unquoted

_HELP = """\
Fit a linear model by the normal equation, and report on it.

    %normeq  DATA FORMULA [--option [VALUE]]...
    %%normeq DATA [FORMULA] [--option [VALUE]]...
    BODY, which may be empty

DATA is a Python expression: a frame, or a Parquet path in quotes. A line of the body holds options,
a model (label = y ~ x), or more terms for the latest model. Several models make a comparison.
# starts a comment, and a closing ; hides the report.

Formulas are R's: + - : * / (a+b)^2 . 0+ I() C() log sqrt np.* center scale poly bs, with x^2 for a
power and `backticks` for any name.

Options:

{options}

Examples:

    %%normeq df price ~ area + age

    %%normeq df price
    area
    age, C(quality)
    --cov HC3 --out model

    %%normeq df
    base   = price ~ area + age
    logged = log(price) ~ log(area) + age
"""


def help_text() -> str:
    heads = {name: f"    {flag(name)} {spec.placeholder}".ljust(24) for name, spec in ALL_OPTIONS.items()}
    lines = (
        textwrap.fill(ALL_OPTIONS[name].help, 100, initial_indent=head, subsequent_indent=" " * 24)
        for name, head in heads.items()
    )
    return _HELP.format(options="\n".join(lines))


def evaluate(place: Place, namespace: Mapping[str, Any]) -> Any:
    try:
        return eval(place.typed, dict(namespace))
    except NameError as error:
        tables = [name for name, value in namespace.items() if hasattr(type(value), "columns") and name[0] != "_"]
        otherwise = (
            f"The notebook has {', '.join(tables[:6])}." if tables else "Load the data first; a path needs quotes."
        )
        raise NormeqError(
            f"There is no variable {error.name}.", did_you_mean(error.name or "", tables, otherwise), place
        ) from None
    except Exception as error:  # the user's own code
        raise NormeqError(f"This could not be evaluated: {type(error).__name__}: {error}", place=place) from None


def run_cell(line: str, body: str, namespace: Mapping[str, Any]) -> tuple[Fit | Comparison, str | None, bool]:
    """The result, the name to bind it to, and whether to hide it."""
    cell = parse_cell(line, body)
    data, values, typed = evaluate(cell.data, namespace), {}, {}
    for name, place in cell.options.items():
        evaluated = ALL_OPTIONS[name].evaluated
        value = evaluate(place, namespace) if evaluated else unquoted(place.typed) if place.typed else True
        try:
            values |= read_values({name: value}, ALL_OPTIONS)
        except NormeqError as error:
            raise NormeqError(error.message, error.hint, place) from None
        if evaluated or name not in OPTIONS:
            typed[name] = place.typed
    extras = Extras(**{name: values.pop(name) for name in list(values) if name not in OPTIONS})
    fits = fit_all(data, list(cell.models.values()), values, namespace, cell.data.typed, typed)
    result = fits[0] if len(fits) == 1 else Comparison(dict(zip(cell.models, fits, strict=True)))
    extras.apply(result)
    return result, extras.out, cell.hidden


@magics_class
class NormeqMagics(Magics):
    @no_var_expand
    @needs_local_scope
    @line_cell_magic
    def normeq(self, line: str, cell: str | None = None, local_ns: dict[str, Any] | None = None) -> Any:
        assert self.shell is not None
        if line.strip() in ("--help", "-h", "?"):
            return print(help_text())
        try:
            result, name, hidden = run_cell(line, cell or "", ChainMap(local_ns or {}, self.shell.user_ns))
        except NormeqError as error:
            raise UsageError(str(error)) from None
        if name:
            self.shell.user_ns[name] = result
        return None if hidden else result

    normeq.__doc__ = help_text()
