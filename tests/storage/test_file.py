"""The file: what it holds, what it refuses, and that the files of every version still open.

The files in version_1/ are never rewritten. Beside each model lies what the fit itself gave when it was saved.
"""

import copy
import json
import os
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from normeq_magic import NormeqError, fit, load
from normeq_magic.storage.file import checksum

KEPT = Path(__file__).parent / "version_1"
NAMES = sorted(path.stem for path in KEPT.glob("*.json") if path.stem != "expected")


def kept_rows():
    rows = pd.read_csv(KEPT / "rows.csv", parse_dates=["day"])
    return rows.assign(zoned=rows.day.dt.tz_localize("Asia/Tokyo"))


def results_of(model, rows):
    return {
        "table": model.table.to_numpy(),
        "intervals": model.predict_interval(rows, unseen="nan").to_numpy(float),
        "test": np.array(model.test(", ".join(f"`{name}` = 0" for name in model.params.index[-2:]))),
    }


@pytest.mark.parametrize("name", NAMES)
def test_a_file_of_version_1_gives_what_it_gave(name):
    expected = json.loads((KEPT / "expected.json").read_text())[name]
    loaded = load(KEPT / f"{name}.json")
    for part, values in results_of(loaded, kept_rows()).items():
        assert_allclose(values, np.array(expected[part], float), rtol=1e-9, err_msg=part)
    assert loaded.formula.split()[0] in repr(loaded)


@pytest.fixture
def path(ames, tmp_path):
    fit(ames, "price ~ area + frontage.fillna(0) + central_air", cov="HC3").save(tmp_path / "kept.json")
    return tmp_path / "kept.json"


def rewrite(path, content, signed=False):
    path.write_text(json.dumps(content | ({"sha256": checksum(content["model"])} if signed else {})))


def test_it_holds_no_rows_or_labels(ames, tmp_path):
    ames = ames.assign(lot=[f"${lot:,}" for lot in ames.lot]).set_axis([f"deed{row}" for row in ames.index])
    sizes = []
    for frame in (ames[:300], ames):
        fit(frame, "log(price) ~ lot + ns(area, df=3) + age.clip(0, 50) | central_air").save(tmp_path / "m.json")
        text = (tmp_path / "m.json").read_text()
        assert "deed" not in text and not any(cell in text for cell in frame.lot)
        sizes.append(len(text))
    assert sizes[1] < 1.1 * sizes[0]


def test_other_tools_may_lay_it_out_anew(path):
    before = load(path).table
    content = json.loads(path.read_text(), parse_float=lambda text: int(x) if (x := float(text)).is_integer() else x)
    path.write_text(json.dumps(content, indent=2, sort_keys=True, ensure_ascii=False), encoding="utf-8-sig")
    pd.testing.assert_frame_equal(load(path).table, before)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[:-20], "not valid JSON"),
        (lambda text: b"", "not valid JSON"),
        (lambda text: b"\x80\x04\x95pickle", "not valid JSON"),
        (lambda text: b"[" * 100_000, "not valid JSON"),
        (lambda text: b"[1, 2]", "not a model"),
        (lambda text: b'{"cells": [], "version": 1}', "not a model"),
        (lambda text: text.replace(b'"version": 1', b'"version": 2'), "version 2 .*\nInstall a newer"),
        (lambda text: text.replace(b'"version": 1', b'"version": "1"'), "damaged"),
        (lambda text: text.replace(b'"rows": 2930', b'"rows": 2931'), "changed since it was saved"),
        (lambda text: text.replace(b'"model":', b'"other":'), "damaged: it lacks 'model'"),
    ],
)
def test_a_bad_file_is_named(path, spoil, message):
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(NormeqError, match=rf"kept\.json.*{message}"):
        load(path)


def test_a_missing_file_or_folder_is_named(ames, tmp_path):
    with pytest.raises(NormeqError, match=r"none\.json` could not be read"):
        load(tmp_path / "none.json")
    with pytest.raises(NormeqError, match=r"m\.json` could not be written"):
        fit(ames, "price ~ area").save(tmp_path / "none" / "m.json")


def places(value, trail=()):
    inner = value.items() if isinstance(value, dict) else enumerate(value[:2]) if isinstance(value, list) else ()
    return [trail, *(place for key, own in inner for place in places(own, (*trail, key)))]


def replaced(content, place, value):
    content = owner = copy.deepcopy(content)
    *trail, last = "model", *place
    for key in trail:
        owner = owner[key]
    owner[last] = value
    return content


@given(st.data())
def test_any_other_value_in_any_place_is_refused(tmp_path_factory, data):
    content = json.loads((KEPT / f"{data.draw(st.sampled_from(NAMES))}.json").read_text())
    place = data.draw(st.sampled_from(places(content["model"])))
    path = tmp_path_factory.mktemp("spoilt") / "spoilt.json"
    rewrite(path, replaced(content, place, data.draw(st.sampled_from(["text", [[7]], {"a": 1}, -7.5]))))
    with pytest.raises(NormeqError, match=r"spoilt\.json` is damaged"):
        load(path)


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (("solution", "coefficients"), [1.0], "wrong size"),
        (("errors", "covariance"), [[1.0]], "wrong size"),
        (("solution", "kept"), [0, 1, 2, 99], "out of range"),
        (("formula", "terms"), [[0]], "do not make its columns"),
        (("formula", "components", 1, "args", 0, "value"), "to_csv", "unknown attribute 'to_csv'"),
        (("formula", "components", 1, "args", 0, "value"), "__class__", "unknown attribute"),
        (("formula", "components", 1, "args", 1, "value"), {"function": "eval"}, "unknown value"),
    ],
)
def test_a_right_checksum_does_not_admit_other_sizes_or_code(path, place, value, message):
    rewrite(path, replaced(json.loads(path.read_text()), place, value), signed=True)
    with pytest.raises(NormeqError, match=f"damaged: .*{message}"):
        load(path)


def log(values):
    return np.log(values + 1)


def curve(values):
    return values**0.3


@pytest.mark.parametrize(
    ("formula", "options", "name"),
    [
        ("price ~ curve(area)", {}, "curve"),
        ("curve(price) ~ area", {}, "curve"),
        ("price ~ area", {"weights": "curve(lot)"}, "curve"),
        ("price ~ area.map(log)", {}, "log"),
        ("price ~ area.apply(np.sqrt)", {}, "area.apply"),
        ("price ~ central_air.map(rates)", {}, "rates"),
    ],
)
def test_other_code_is_refused_by_name_and_the_old_file_stays(ames, path, formula, options, name):
    rates = defaultdict(float, Y=2.0)  # noqa: F841
    before = path.read_bytes()
    with pytest.raises(NormeqError, match=f"`{name}` cannot be saved"):
        fit(ames, formula, **options).save(path)
    assert path.read_bytes() == before


def test_code_that_only_chose_the_rows_does_not_matter(ames, path):
    fit(ames, "price ~ area", where="curve(lot) > 15", cluster="curve(quality)").save(path)
    assert load(path).nobs == (ames.lot**0.3 > 15).sum()


def test_a_full_disk_leaves_the_old_file_whole(ames, path, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(NormeqError, match="No space left"):
        fit(ames, "price ~ age").save(path)
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]


def test_too_many_columns_are_refused(tmp_path):
    frame = pd.DataFrame({"g": np.arange(4200) // 2, "y": np.arange(4200.0) % 7})
    with pytest.raises(NormeqError, match="at most 2,000 columns"):
        fit(frame, "y ~ C(g)").save(tmp_path / "m.json")
