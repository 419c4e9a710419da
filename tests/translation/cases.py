"""One awkward frame, and the fits whose translations are run in both languages."""

from decimal import Decimal

import numpy as np
import pandas as pd

from normeq_magic import compare

ROWS = 120
ODD_NAME = "a\"b'c\\d\n{0}`e"
ODD_LEVELS = ['say "hi"', "back\\", "two\nlines", "it's {0}", "北京", "`tick`"]


def make_frame():
    rng = np.random.default_rng(7)
    n, normal = ROWS, lambda: rng.normal(size=ROWS)

    def pick(values):
        return rng.permutation(np.resize(np.array(values, object), n))

    def spoil(values, *strays):
        values = pd.Series(values).copy()
        values.iloc[rng.choice(n, len(strays), replace=False)] = list(strays)
        return values

    def some_of(values):
        return values[rng.permutation(np.sort(rng.choice(len(values), n, replace=False)))]

    day = some_of(pd.date_range("2021-01-01", periods=150))
    amount = rng.uniform(500, 9000, n).round(2)
    frame = pd.DataFrame(
        {
            "x": normal(),
            "z": normal(),
            "pos": rng.uniform(1, 9, n),
            "w": rng.uniform(0.5, 3, n),
            "w0": spoil(rng.uniform(0.5, 3, n), 0, 0, 0, np.nan),
            "big": rng.integers(2_000_000, 9_000_000, n),
            "small": rng.integers(20, 120, n).astype("int8"),
            "unsigned": rng.integers(1, 200, n).astype("uint8"),
            "grade": rng.integers(1, 5, n),
            "year": rng.integers(1990, 2020, n),
            "flag": normal() > 0,
            "g": pick(["a", "b", "c"]),
            "h": pick(["u", "v", "w"]),
            "cased": pick(["b", "B2", "a", "_c"]),
            "firm": pick([f"f{i}" for i in range(12)]),
            "lone": spoil(pick(["p", "q"]), "r"),
            "same": "only",
            "five": 5.0,
            "size": pd.Categorical(pick(["S", "M", "L"]), ["XS", "S", "M", "L"], ordered=True),
            "holes": spoil(normal(), np.nan, np.nan, np.inf, -np.inf),
            "gappy": spoil(normal(), np.nan, np.nan, np.nan),
            "blanks": spoil(pick(["k", "l"]), None, "", "  "),
            "nullable": spoil(pd.array(rng.integers(0, 50, n), "Int64"), pd.NA),
            "maybe": spoil(pd.array(normal() > 0, "boolean"), pd.NA),
            "words": spoil(pd.array(pick(["m", "n"]), "string"), pd.NA),
            "decimal": spoil([Decimal(str(a)) for a in amount], None),
            "money": spoil([f"${a:,.2f}" for a in amount], "n/a", "($1,200.50)", "none"),
            "euros": [f"{a:,.2f} €".translate(str.maketrans(",.", ".,")) for a in amount],
            "wide_digits": [f"{a:.1f}".replace("1", "１") for a in amount],
            "zip": pick(["01", "02", "10"]),
            "day": day,
            "later": day + pd.to_timedelta(rng.integers(1, 900, n), "h"),
            "zoned": day.tz_localize("Asia/Tokyo"),
            "wait": pd.to_timedelta(rng.integers(1, 900, n), "h"),
            "iso": spoil(day.strftime("%Y-%m-%d"), "n/a"),
            "british": day.strftime("%d/%m/%Y"),
            "mixed_dates": [d.strftime("%d %b %Y" if i % 2 else "%Y-%m-%d") for i, d in enumerate(day)],
            "offset_dates": day.tz_localize("Europe/Paris").astype(str),
            "t": rng.permutation(n),
            "tick": some_of(np.arange(150) * 5),
            "month": some_of(pd.date_range("2001-01-01", periods=150, freq="MS")),
            "workday": some_of(pd.bdate_range("2021-01-01", periods=150)),
            "net cost": normal(),
            "面积": normal(),
            "class": normal(),
            "µ": normal(),
            "2020": normal(),
            "Intercept": normal(),
            ODD_NAME: normal(),
            "odd": pick(ODD_LEVELS),
        }
    )
    frame["y"] = 10 + frame.x - frame.z + (frame.g == "b") + rng.standard_t(3, n)
    frame["yyyymmdd"] = frame.day.dt.strftime("%Y%m%d").astype(int)
    frame["yyyymm"] = frame.month.dt.strftime("%Y%m").astype(int)
    frame["yyyyq"] = some_of(np.add.outer(np.arange(1980, 2020) * 10, [1, 2, 3, 4]).ravel())
    frame["quarter"] = [f"{number // 10}Q{number % 10}" for number in frame.yyyyq]
    frame["span"] = pd.to_timedelta(frame.tick, "h")
    frame["total"] = frame.x + frame.z
    frame["nearly"] = frame.x + 1e-7 * normal()
    frame["is_b"] = (frame.g == "b") * 1.0
    frame["nested"] = frame.h.where(frame.g != "c", "u")
    return frame.set_axis(np.arange(n) // 2)  # labels repeat, so rows cannot be matched by them


def decaying(rows):
    return 0.6 ** np.abs(np.subtract.outer(np.arange(rows), np.arange(rows))) + np.diag(np.linspace(0, 2, rows))


def case(formula, **options):
    return formula, options


def double(values):
    return np.asarray(values) * 2


QUOTED = "`" + ODD_NAME.replace("`", "``") + "`"
FORMULAS = [
    "y ~ 1",
    "y ~ x + z",
    "y ~ 0 + x + z",
    "y ~ g + x",
    "y ~ x + g",
    "y ~ g * x",
    "y ~ x * g * h",
    "y ~ g * h",
    "y ~ g:h",
    "y ~ g / x",
    "y ~ g / h",
    "y ~ h:g + g",
    "y ~ x:g + x:h",
    "y ~ 0 + g + h + x",
    "y ~ 0 + x + g:x",
    "y ~ 0 + x + g",
    "y ~ (x + z + pos)^2",
    "y ~ x:z + x + pos",
    "log(y + 20) ~ x + x^2 + pos^-1 + pos^0.5",
    "y / pos ~ sqrt(pos) + abs(x) + np.arctan(z) + np.maximum(x, z) + np.square(small)",
    "y ~ I(x - (z - pos)) + I(x / (pos * w)) + I(-x^2) + I((-pos)^3) + I(2^-x) + I(z - -3 * pos)",
    "y ~ I(-big // 7 * x) + I(x * (small % 7)) + I(z * pos % 2)",
    "y ~ big^3",
    "y ~ I(abs(big) * big.abs()) + I(np.where(x > 0, big, year) * big)",
    "y ~ I(big * big * big) + x",
    "y ~ np.square(big) + np.power(big, 3)",
    "y ~ I(small * small) + log(small) + I(unsigned - small) + I(-unsigned)",
    "y ~ I(x * rate) + I(pos > cut)",
    "y ~ flag + x",
    "y ~ 0 + flag + flag:x",
    "flag ~ x",
    "y ~ C(flag) + I(flag + (x > 0))",
    "y ~ I(x > 0 and not flag or 2 < pos < 5) + I(g in ['a', 'c']) + I(h != 'u') + I(not is_b):z",
    "y ~ I(size > 'S') + I('a' < cased) + I(h == nested)",
    "y ~ C(grade) + x",
    "y ~ C(grade, base=3) + C(g, base='c') + C(flag, base=True)",
    "y ~ x + C(grade, base=3)",
    "y ~ C(x > 0) + C(year // 10)",
    "y ~ size + cased + zip",
    "y ~ C(size, base='L') * x",
    "y ~ center(x) + scale(z) + center(x)^2",
    "scale(y) ~ scale(holes):g + center(log(gappy + 1))",
    "y ~ log(center(pos)) + scale(x) + bs(z, df=4)",
    "y ~ poly(scale(x), 2) + bs(center(z)) + C(scale(pos) > 0 and flag, base=1)",
    "y ~ poly(x, 3) + holes",
    "y ~ poly(big, 3, raw=True)",
    "y ~ poly(x, 2) * g",
    "y ~ poly(x, 1) + poly(z, 2):poly(pos, 2)",
    "y ~ bs(x, df=5) + holes",
    "y ~ g * bs(pos, knots=[3, 6], degree=2)",
    "y ~ bs(small) + g",
    "y ~ ns(x, df=4) * g + ns(z, df=1) + clip(pos, 2, 7) + I(clip(big, 3000000, 8000000) * big)",
    "y ~ fill(gappy) + fill(blanks) + lump(firm, 11) + lump(lone, 5) + fill(holes):z + I(1 / fill(pos))",
    "y ~ fill(ns(clip(gappy, -1, 1), df=3)) + fill(bs(holes)) + fill(log(x)) + fill(maybe) + ns(fill(z), knots=[0])",
    "y ~ lump(fill(words), 3) + fill(lump(blanks, 59)) + lump(year, 5) + lump(size, 5) + fill(C(nullable // 20))",
    "y ~ lump(blanks, 59) + fill(day) + fill(money) + lump(flag, 2) + lump(odd, 2)",
    "y ~ ns(x, df=3)",
    "y ~ fill(gappy)",
    "y ~ fill(lump(iso.dt.month, 20)) + fill(ns(iso, df=2)) + fill(lump(later.dt.day_of_week, 5))",
    "y ~ holes + log(x) + blanks",
    "y ~ words + nullable + maybe + decimal",
    "y ~ gappy.fillna(0) + gappy.isna() + x.clip(-1, 1) + z.clip(lower=0) + pos.round(1)",
    "y ~ np.where(x > 0, z, 0) + g.isin(['a']) + pos.between(2, 4) + h.str.upper() + blanks.fillna('none')",
    "y ~ firm.str.len() + firm.str.endswith('1') + cased.str.contains('^[bB]')",
    "y ~ I(holes > 0 or gappy > 0) + I(blanks == 'k' and z > 0) + I(log(x + 1) > 0)",
    "y ~ np.where(gappy.isna(), holes, gappy) + np.where(blanks == 'k', x, 0)",
    "y ~ I((holes > 0 and z > 0) * x) + C(not (gappy < 0 or flag)) + np.where(log(x + 1) > 0, z, 0)",
    "y ~ money + x",
    "y ~ euros + I(zip)",
    "y ~ wide_digits + zip + I(zip * x)",
    "y ~ day + wait + x",
    "y ~ zoned + I(zoned >= '2021-03-01') + C(zoned.dt.day_of_week)",
    "y ~ I(later - day) + day^2 + I(day > start) + I(later - start > week)",
    "y ~ iso + x",
    "y ~ offset_dates",
    "y ~ british + C(british.dt.month)",
    "y ~ mixed_dates + day.dt.day + day.dt.quarter",
    "y ~ `net cost` + 面积 + `class` + µ + `2020` + `Intercept`",
    f"y ~ odd + {QUOTED} + log(abs({QUOTED}))",
    f"{QUOTED} ~ 面积 * odd",
    "y ~ C(odd, base='it\\'s {0}') + I(odd == 'back\\\\'):x",
    "y ~ x + z + total + pos",
    "y ~ five + x + same",
    "y ~ 0 + same + g + x",
    "y ~ scale(five) + x",
    "y ~ is_b + g",
    "y ~ g * nested",
    "y ~ x + I(x)",
    f"y ~ {QUOTED} + I(2 * {QUOTED})",
    "y ~ year + year^2 + year^3",
    "y ~ year + year^2 + year^3 + x + z + total",
    "y ~ x + nearly",
]
OPTIONS = [
    case("y ~ x + g", where="pos > 3 and g != 'a'"),
    case("y ~ size + scale(x)", where="size != 'S'"),
    case("y ~ x", where="gappy > 0 or z > 0"),
    case("y ~ x", where="blanks != 'k'"),
    case("y ~ x", where="maybe"),
    case("y ~ x", where="not maybe or gappy not in [0, 1] and not (words == 'm' or log(x) > 0)"),
    case("y ~ x", where="np.where(holes > 0 or gappy > 0, z, x) > 0"),
    case("y ~ x", where="gappy.isna() or blanks not in ['k'] or is_b"),
    case("y ~ x", where="not (holes > 0 and z > 0)"),
    case("y ~ x", where="log(x) < 0 or blanks == 'k'"),
    case("y ~ x", where="wait > 10 and zoned - '2021-01-20' > week"),
    case("y ~ x", where="money > 2000 and iso >= '2021-02-01' and words == 'm'"),
    case("y ~ day + g", where="day >= '2021-02-01' and gappy.notna()"),
    case("y ~ poly(x, 2) + holes", outliers=True),
    case("scale(y) ~ x", outliers=0.5, weights="w0", where="pos > 2"),
    case("y ~ x + z", weights="w"),
    case("y ~ center(x) + g", weights="w0"),
    case("y ~ x", weights="1 / small^2"),
    case("scale(y) ~ x", weights="abs(scale(pos))", cov="HC3"),
    case("y ~ scale(z)", weights="center(pos) > 0"),
    *(case("y ~ g + x", cov=kind, weights=w) for kind in ("HC0", "HC1", "HC2", "HC3") for w in (None, "w0")),
    case("y ~ lone + x", cov="HC2"),
    case("y ~ x + lone", cov="HC3", weights="w"),
    case("y ~ lone * x", cov="HC2", weights="w0", level=0.9),
    case("y ~ lone + x", cov="HC3", ar1=0.0),
    case("y ~ lone + x + z + total", cov="HC3", pinv=True, weights="w"),
    case("y ~ lone + x + nearly", cov="HC3"),
    case("y ~ x + nearly", cov="HC0"),
    case("y ~ x + g:h", weights="w", cluster="firm"),
    case("y ~ x + z + total", cov="HC1"),
    case("y ~ big + big^2", cov="HC3"),
    *(case("y ~ x + I(t + 1.7e9)", cov=kind, weights="w") for kind in ("HC1", "HC2", "HAC")),
    case("y ~ year + year^2 + year^3", cluster="firm", level=0.9),
    case("y ~ x + holes", cluster="firm"),
    case("y ~ x + z + total", cluster="size", weights="w0", level=0.9),
    case("y ~ x", cluster="blanks"),
    case("y ~ x", cluster="year // 3"),
    case("y ~ x", cluster="firm^blanks"),
    case("y ~ x + holes", cov="HAC"),
    case("y ~ x", cov="HAC", lags=0),
    case("y ~ g + x", cov="HAC", lags=3, time="t", weights="w"),
    case("y ~ x + holes", cov="HAC", lags=3, time="t"),
    *(case("y ~ x", cov="HAC", time=time) for time in ("tick", "day", "zoned", "iso", "month", "workday")),
    *(case("y ~ x", ar1=0.5, time=time) for time in ("yyyymmdd", "yyyymm", "yyyyq")),
    case("y ~ x + g", ar1=0.5),
    case("y ~ x", ar1=0.5, time="quarter"),
    case("y ~ x", cov="HAC", time="span"),
    case("y ~ x + holes", ar1=True),
    case("y ~ x + z + total", ar1=-0.4, time="tick", weights="w0"),
    case("y ~ x", ar1=True, time="month", cov="HC3"),
    case("y ~ x", ar1=0.3, time="day", cov="HAC", lags=2),
    case("y ~ x", ar1=0.3, cluster="firm"),
    case("y ~ x + g", error_cov=decaying(ROWS)),
    case("y ~ x + holes", error_cov=decaying(ROWS), time="t", cov="HC1"),
    case("y ~ x + holes", error_cov=decaying(ROWS - 4), time="t"),
    case("y ~ x + holes", error_cov=decaying(ROWS - 4)),
    case("y ~ x", error_cov=decaying(ROWS), time="tick", cov="HAC"),
    case("y ~ x + g + big", ridge=5),
    case("y ~ x + z + total + five", ridge=True, weights="w0"),
    case("y ~ 0 + five + x", ridge=20),
    case("y ~ x + z", ridge=5, ar1=0.5, weights="w"),
    case("y ~ x + z", ridge=5, error_cov=decaying(ROWS)),
    case("y ~ firm * x", ridge=2, where="t < 15"),
    case("y ~ x + z", ridge=0),
    case("y ~ x + z", pinv=True),
    case("y ~ x + z + total + five", pinv=True, level=0.8),
    case("y ~ g * nested", pinv=True, cov="HC1", weights="w"),
    case("y ~ x + z + total", pinv=True, cluster="firm"),
    case("y ~ x + z + total", pinv=True, cov="HAC", time="tick", ar1=0.2),
    case("y ~ firm * x", pinv=True, where="t < 10"),
    case("y ~ x", level=0.9),
    case("y ~ x", level=0.9, cov="HC3"),
    case(["y ~ scale(x) + g", "log(y - 8) ~ holes + log(z + 1) + money"]),
    case(["log(y + 20) ~ x", "y ~ blanks + day"], outliers=True, cluster="firm"),
]


def random_formulas(count, seed):
    """Terms in any order, with and without their margins: where the three systems of coding part ways."""
    rng = np.random.default_rng(seed)
    factors = ["x", "z", "g", "h", "C(flag)", "flag", "bs(pos, degree=2)"]
    for _ in range(count):
        sizes = rng.choice([1, 2, 3], rng.integers(1, 4), p=[0.5, 0.4, 0.1])
        terms = [rng.choice([":", "*"]).join(rng.choice(factors, size, replace=False)) for size in sizes]
        yield "y ~ " + " + ".join(["0"] * (rng.random() < 0.3) + terms)


CASES = [*map(case, dict.fromkeys([*FORMULAS, *random_formulas(25, seed=1)])), *OPTIONS]


def name_of(case):
    formula, options = case
    given = (f"{name}={getattr(value, 'shape', value)}" for name, value in options.items() if value is not None)
    return " ".join([str(formula), *given])


def fit_case(df, formula, options):
    """Of several formulas, the first. The locals here stand for a notebook's."""
    rate, cut, start, week = -2.5, np.int64(4), pd.Timestamp("2021-02-15"), pd.Timedelta(days=7)  # noqa: F841
    error_cov = options.get("error_cov")  # noqa: F841
    return compare(df, [formula] if isinstance(formula, str) else formula, **options).fits["model1"]
