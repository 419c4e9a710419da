"""The `normeq` line and cell magic."""

import re
import textwrap
from collections import ChainMap
from collections.abc import Mapping
from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic import Magics, line_cell_magic, magics_class, needs_local_scope, no_var_expand

from ..api.comparison import Comparison
from ..api.entry import Call
from ..api.extras import Extras
from ..api.groups import Groups
from ..api.result import Fit
from ..design.request import EXPRESSIONS
from ..errors import NormeqError, Place, did_you_mean
from ..formula.keyboard import as_meant, placeholders_explained
from ..formula.scope import looked_up
from ..options import OPTIONS, flag, read_values
from ..wording import listing
from .cell import ALL_OPTIONS, Cell, leading_name, parse_cell, scope_of, unquoted

_BARE_PATH = re.compile(r"[^'\"()]+\.(parquet|csv)")
_HELP_INDENT = 24
_HELP = """\
Fit a linear model by the normal equation, and report on it.

    %normeq  DATA FORMULA [--option [VALUE]]...
    %%normeq DATA [FORMULA] [--option [VALUE]]...
    BODY, which may be empty

DATA is a Python expression: a frame, or a Parquet path in quotes. A line of the body holds options,
a model (label = y ~ x), or more terms for the latest model. Several models make a comparison.
# starts a comment, and a closing ; hides the report. A response alone starts a search for its formula.

Formulas are R's: + - : * / (a+b)^2 . 0+ I() C() log sqrt np.* center scale poly bs ns clip fill
lump lag lead diff, with x^2 for a power and `backticks` for any name. After a bar come absorbed
effects, and then instruments: y ~ x | firm + year | d ~ z.

Options:

{options}

Examples:

    %%normeq df price ~ area + age

    %%normeq df price --test later_sales

    %%normeq df log(wage) ~ union | person + year --cluster person

    %%normeq df price
    area
    age, C(quality)
    --cov HC3 --out model

    %%normeq df
    base   = price ~ area + age
    logged = log(price) ~ log(area) + age
"""


def help_text() -> str:
    lines = []
    for name, option in ALL_OPTIONS.items():
        usage = f"    {flag(name)} {option.placeholder}".ljust(_HELP_INDENT)
        lines.append(textwrap.fill(option.help, 100, initial_indent=usage, subsequent_indent=" " * _HELP_INDENT))
    return _HELP.format(options="\n".join(lines))


def evaluate(place: Place, namespace: Mapping[str, Any]) -> Any:
    try:
        return eval(as_meant(place.typed), dict(namespace))
    except NameError as error:
        missing = error.name or place.typed
        raise NormeqError(f"There is no variable {missing}.", _likely_data(missing, place, namespace), place) from None
    except Exception as error:  # the user's own code
        reason = error.msg if isinstance(error, SyntaxError) else f"{type(error).__name__}: {error}"
        raise NormeqError(f"This could not be evaluated: {reason}", _quoting_hint(place), place) from None


def _quoting_hint(place: Place) -> str:
    return f'A path needs quotes: "{place.typed}"' if _BARE_PATH.fullmatch(place.typed) else ""


def _likely_data(missing: str, place: Place, namespace: Mapping[str, Any]) -> str:
    tables = [name for name, value in namespace.items() if hasattr(type(value), "columns") and name[0] != "_"]
    otherwise = f"The notebook has {listing(tables)}." if tables else "Load the data first."
    return _quoting_hint(place) or did_you_mean(missing, tables, otherwise)


def _option_value(name: str, place: Place, namespace: Mapping[str, Any]) -> Any:
    if ALL_OPTIONS[name].evaluated:
        value = evaluate(place, namespace)
    elif name in (*EXPRESSIONS, "expect", "keep"):  # which of their signs belong to names is for the data to say
        value = unquoted(place.typed)
    else:
        value = as_meant(unquoted(place.typed)) if place.typed else True
    try:
        if value is None:
            raise NormeqError(f"This is None, so {flag(name)} has nothing to work on.")
        return read_values({name: value}, ALL_OPTIONS)[name]
    except NormeqError as error:
        raise NormeqError(error.message, error.hint, place) from None


def run_cell(cell: Cell, namespace: Mapping[str, Any]) -> tuple[Fit | Groups | Comparison, Extras]:
    data = evaluate(cell.data, namespace)
    values = {name: _option_value(name, place, namespace) for name, place in cell.options.items()}
    extras = Extras(**{name: value for name, value in values.items() if name not in OPTIONS})
    options = {name: value for name, value in values.items() if name in OPTIONS}
    # A suggested cell repeats these as they were typed, since their values cannot be written out.
    typed = {name: at.typed for name, at in cell.options.items() if name not in OPTIONS or OPTIONS[name].evaluated}
    call = Call(data, cell.models, options, namespace, as_meant(cell.data.typed), typed, extras)
    return call.compared() if len(cell.models) > 1 else call.single(), extras


@magics_class
class NormeqMagics(Magics):
    @no_var_expand
    @needs_local_scope
    @line_cell_magic
    def normeq(self, line: str, cell: str | None = None, local_ns: dict[str, Any] | None = None) -> Any:
        assert self.shell is not None
        if line.strip() in ("--help", "-h"):
            return print(help_text())
        namespace = ChainMap(local_ns or {}, self.shell.user_ns)
        try:
            with placeholders_explained():
                scope = scope_of(looked_up(leading_name(line), namespace), namespace)
                parsed = parse_cell(line, cell or "", scope)
                result, extras = run_cell(parsed, namespace)
        except NormeqError as error:
            raise UsageError(str(error)) from None
        if extras.out:
            self.shell.user_ns[extras.out] = result
        return None if parsed.hidden else result

    normeq.__doc__ = help_text()
