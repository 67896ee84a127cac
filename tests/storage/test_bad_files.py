"""What cannot be saved or loaded gets an error that says why."""

import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest

import modelavg as mv

KEPT = Path(__file__).parent / "format1"
CRIME = mv.datasets.uscrime()


@pytest.fixture
def edited(tmp_path):
    """Loads a kept file, after `change` has been at its document and its arrays."""

    def load(name, change):
        with zipfile.ZipFile(KEPT / f"{name}.mavg") as archive:
            members = {member: archive.read(member) for member in archive.namelist()}
        document = json.loads(members["model.json"])
        change(document, members)
        with zipfile.ZipFile(tmp_path / "edited", "w") as archive:
            for member, content in (members | {"model.json": json.dumps(document)}).items():
                archive.writestr(member, content)
        return mv.load(tmp_path / "edited")

    return load


def test_a_newer_format_asks_for_an_upgrade(edited):
    with pytest.raises(mv.InputError, match=r"format 2, from modelavg 9\.0.*Upgrade"):
        edited("bma", lambda document, _: document.update(version=2, written_by="9.0", average=0))


def test_a_key_from_a_later_release_is_ignored(edited):
    loaded = edited("bma", lambda document, _: document["average"].update(later=1))
    assert loaded.coef.equals(mv.load(KEPT / "bma.mavg").coef)


def test_other_files_are_named_as_such(tmp_path):
    other = io.BytesIO()
    np.savez(other, x=np.ones(1))
    for content in (b"", b"y,x\n1,2\n", pickle.dumps({}), other.getvalue()):
        (tmp_path / "other").write_bytes(content)
        with pytest.raises(mv.InputError, match="not a saved model"):
            mv.load(tmp_path / "other")
    for path in (tmp_path / "absent", tmp_path):
        with pytest.raises(mv.InputError, match="Cannot read"):
            mv.load(path)


def test_a_cut_or_a_flipped_bit_never_gives_other_numbers(tmp_path):
    content, path = (KEPT / "stack.mavg").read_bytes(), tmp_path / "damaged"
    for length in (10, len(content) // 2, len(content) - 1):
        path.write_bytes(content[:length])
        with pytest.raises(mv.InputError, match="damaged"):
            mv.load(path)
    mv.load(KEPT / "stack.mavg").save(path)
    sound, refused = path.read_bytes(), 0
    for at in np.random.default_rng(0).integers(len(content), size=60):
        path.write_bytes(content[:at] + bytes([content[at] ^ 4]) + content[at + 1 :])
        try:
            mv.load(path).save(path)
            assert path.read_bytes() == sound  # the bit was in a date, or the like
        except mv.InputError:
            refused += 1
    assert refused > 30


@pytest.mark.parametrize(
    ("key", "array", "message"),
    [
        ("columns", np.array([[99]]), "columns must lie from 0"),
        ("factors", np.ones((1, 3)), "factors must have the shape"),
        ("weight", np.array([None]), "damaged"),
    ],
)
def test_arrays_must_fit_together(edited, key, array, message):
    def change(document, members):
        group, content = document["average"]["posterior"]["mixture"]["parts"][0], io.BytesIO()
        np.save(content, array)
        members[group["groups"][1][key]["array"]] = content.getvalue()

    with pytest.raises(mv.InputError, match=message):
        edited("bma", change)


def test_a_missing_key_is_named(edited):
    with pytest.raises(mv.InputError, match=r"damaged \(model.json/average/rows must"):
        edited("bma", lambda document, _: document["average"].pop("rows"))


@pytest.mark.parametrize("code", ["print(_column_0_)", "_column_0_.cumsum()", "log(_column_7_)"])
def test_code_outside_the_list_is_refused_unrun(edited, capsys, code):
    with pytest.raises(mv.InputError, match="may not contain"):
        edited("bma", lambda document, _: document["encoding"]["response"].update(code=code))

    def in_path(document, _):
        document["path"]["terms"][-1]["tuple"].append("print(a)")

    with pytest.raises(mv.InputError, match="may not contain"):
        edited("refine", in_path)
    assert not capsys.readouterr().out


@pytest.mark.parametrize("term", ["double(Ed)", "I(Ed.abs())"])
def test_a_failed_save_leaves_the_old_file(term, tmp_path):
    def double(x):
        return 2 * x

    (tmp_path / "fit").write_text("old")
    with pytest.raises(mv.InputError, match=r"cannot be saved.*Make that term a column"):
        mv.bma(f"y ~ {term}", CRIME).save(tmp_path / "fit")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("part", "key", "value"),
    [
        ("terms", "columns", []),
        ("variables", "levels", []),
        ("variables", "levels", [[], "a"]),
        ("variables", "code", None),
    ],
)
def test_an_encoding_must_fit_together(edited, part, key, value):
    def change(document, _):
        entries = document["encoding"][part]
        for entry in entries.values() if part == "variables" else entries:
            entry[key] = value

    with pytest.raises(mv.InputError, match="damaged"):
        edited("transforms", change)
