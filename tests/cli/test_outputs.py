"""Files that the command writes, and those that it must not."""

import os

import pytest

import modelavg as mv

BMA = ("bma", "shop.csv", "--target", "sales")


@pytest.fixture(autouse=True)
def _shop_file(folder, shop):
    shop.to_csv("shop.csv", index=False)


@pytest.mark.parametrize("verb", ["bma", "compare --method bma --method full --cv 3"])
def test_a_report_beside_json(fitted, folder, verb):
    assert fitted(*verb.split(), *BMA[1:], "--report", "page.html")
    assert "sales" in (folder / "page.html").read_text(encoding="utf-8")
    assert sorted(os.listdir(folder)) == ["page.html", "shop.csv"]


@pytest.mark.parametrize("flag", ["--save", "--report", "--checkpoint"])
@pytest.mark.parametrize("path", ["shop.csv", "./inner/../shop.csv", "soft", "hard"])
def test_an_input_is_never_overwritten(refusal, folder, flag, path):
    before = (folder / "shop.csv").read_bytes()
    os.mkdir("inner")
    os.symlink("shop.csv", "soft")
    os.link("shop.csv", "hard")
    assert "would overwrite an input" in refusal(*BMA, flag, path)
    assert (folder / "shop.csv").read_bytes() == before


@pytest.mark.parametrize("path", ["fit", "shop.csv"])
def test_predictions_overwrite_neither_input(refusal, shop, path):
    mv.bma("sales ~ price", shop).save("fit")
    assert "would overwrite an input" in refusal("predict", "fit", "shop.csv", "--out", path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--target sales --save out --report ./out", "would overwrite the file of --save"),
        ("--target sales --report absent/page.html", "its folder does not exist"),
        ("--target sales --save .", "it is a folder"),
        ("--formula sales~I(price.abs()) --save fit", "--save cannot keep this formula"),
    ],
)
def test_outputs_are_checked_before_the_fit(refusal, monkeypatch, folder, options, message):
    monkeypatch.setattr(mv, "bma", pytest.fail)
    assert message in refusal("bma", "shop.csv", *options.split())
    assert os.listdir(folder) == ["shop.csv"]


def test_a_failed_write_does_not_lose_the_result(command, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    result = command(*BMA, "--save", "fit")
    assert (result.exit_code, "price" in result.stdout) == (2, True)
    assert "no space left" in result.stderr


def test_what_is_not_a_saved_fit(refusal):
    assert "shop.csv" in refusal("predict", "shop.csv", "shop.csv")
    assert "absent" in refusal("predict", "absent", "shop.csv")
