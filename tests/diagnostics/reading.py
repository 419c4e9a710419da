"""Ways to look at a fit's findings."""

from normeq_magic import fit


def fitted(case, **more):
    return fit(case.frame, case.formula, **case.options | more)


def warned(result):
    return {finding.code for finding in result.findings if finding.severity == "warning"}


def codes(result):
    return [finding.code for finding in result.findings]


def found(result, code):
    [finding] = [finding for finding in result.findings if finding.code == code]
    return finding


def report(result):
    """The text, with its lines joined up again and without the marks around names."""
    return " ".join(repr(result).replace("`", "").split())
