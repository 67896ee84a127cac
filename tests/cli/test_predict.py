"""New rows are read as the fit's were, and each gets one row of output."""

import csv
import io

import numpy as np
import pandas as pd
import pytest

import modelavg as mv

pytestmark = pytest.mark.usefixtures("folder")


@pytest.fixture
def predicted(command):
    def run(text, *options, file="-"):
        result = command("predict", "fit", file, *options, text=text)
        assert result.exit_code == 0, result.stderr
        return pd.read_csv(io.StringIO(result.stdout), skip_blank_lines=False)

    return run


def saved(formula, frame, **keywords):
    fit = mv.bma(formula, frame, **keywords)
    fit.save("fit")
    return fit


@pytest.mark.parametrize("verb", ["bma", "stack"])
def test_from_save_to_predict(command, predicted, shop, verb):
    assert command(verb, "-", "--target=sales", "--save=fit", text=shop.to_csv()).exit_code == 0
    fit, new = getattr(mv, verb)("sales ~ .", shop), shop.drop(columns="sales").iloc[:5, ::-1]
    np.testing.assert_allclose(predicted(new.to_csv())["mean"], fit.predict(new))
    got = predicted(new.to_csv(), "--level", "0.8")
    np.testing.assert_allclose(got, fit.predict_interval(new, 0.8))


def test_compare_saves_its_recommendation(command, predicted, shop):
    options = ["--target=sales", "--method=bma", "--method=full", "--cv=3", "--save=fit"]
    assert command("compare", "-", *options, text=shop.to_csv()).exit_code == 0
    expected = mv.compare("sales ~ .", shop, ["bma", "full"], cv=3).recommended.predict(shop)
    np.testing.assert_allclose(predicted(shop.to_csv())["mean"], expected)


@pytest.mark.parametrize(
    ("levels", "typed"),
    [
        (["01", "1", "02"], ["01", " 1", "02 "]),
        (["1.10", "1.1", "x"], ["1.10", "1.1", "1.10"]),
        ([1, 2, 3], ["01", "2.0", "1"]),
        (["NA", "True", "None"], ["NA", "True", "NA"]),
        ([" a", "b ", "Gene\u0300ve"], ["a", "b", "Genève"]),
        ([True, False, False], ["TRUE", "false", "False"]),
    ],
)
def test_labels_match_those_of_the_fit(predicted, shop, levels, typed):
    fit = saved("sales ~ C(region) + price", shop.assign(region=levels * 6), models="full")
    meant = [*levels[:2], levels[0] if typed[2] in ("1.10", "1", "NA") else levels[2]]
    got = predicted("region,price\n" + "".join(f"{label},20\n" for label in typed))
    np.testing.assert_allclose(got["mean"], fit.predict({"region": meant, "price": [20] * 3}))


def test_labels_in_code(predicted, shop):
    shop["region"] = ["01", "02", "03"] * 6
    fit = saved("sales ~ I(region == '02')", shop, models="full")
    np.testing.assert_allclose(predicted("region\n01\n02\n03\n")["mean"], fit.predict(shop[:3]))


def test_numbers_in_a_typed_file_match_labels(predicted, shop):
    fit = saved("sales ~ C(floors)", shop.astype({"floors": str}), models="full")
    pd.DataFrame({"floors": [3, None, 1]}).to_parquet("new.parquet")
    expected = fit.predict({"floors": ["3", None, "1"]})
    np.testing.assert_allclose(predicted(None, file="new.parquet")["mean"], expected)


@pytest.mark.parametrize(
    ("formula", "text"),
    [
        ("sales ~ price + region", "price,region\n20,North\nNA,North\n\n,\n20,NA\n20,North\n\n"),
        ("sales ~ price", 'price\n20\nNA\n\n""\n.\n20\n\n'),
    ],
)
def test_incomplete_rows_keep_their_place(command, predicted, shop, formula, text):
    saved(formula, shop)
    absent = predicted(text)["mean"].isna().tolist()
    assert absent == [False, *[True] * (3 if "+" in formula else 4), False]
    assert "The first is row 3" in command("predict", "fit", "-", text=text).stderr


def test_blank_lines_and_separators_below_are_not_rows(predicted, shop):
    fit = saved("sales ~ price + income", shop)
    got = predicted("price,income\n20,900\n  \n21,950\n,\n,\n")["mean"]
    np.testing.assert_allclose(got, fit.predict({"price": [20, 21], "income": [900, 950]}))


def test_offsets_and_trials(predicted, shop):
    shop = shop.assign(hours=shop.price / 20, n=5)
    fit = saved("floors ~ income", shop, family="poisson", offset="hours")
    np.testing.assert_allclose(predicted(shop.to_csv())["mean"], fit.predict(shop))
    np.testing.assert_allclose(
        predicted(shop.to_csv(), "--offset=0")["mean"], fit.predict(shop, offset=0.0)
    )
    fit = saved("floors ~ income", shop, family="binomial", trials="n")
    got = predicted(shop.to_csv(), "--interval", "--trials=20")
    np.testing.assert_allclose(got, fit.predict_interval(shop, trials=20))


def test_kept_text_cannot_become_a_formula(command, fitted, shop, folder):
    fit = saved("sales ~ price", shop)
    cells = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "x\r=1", "-5", "007", "Genève"]
    pd.DataFrame({"=name": cells, "price": 20}).to_parquet("new.parquet")
    command("predict", "fit", "new.parquet", "--keep", "=name", "--out", "out.csv")
    with open(folder / "out.csv", encoding="utf-8", newline="") as file:
        written = [row[0] for row in csv.reader(file)]
    assert written == ["'=name", "'=1+1", "'+A1", "'-2+3", "'@SUM(A1)", "x\n=1", *cells[5:]]
    got = fitted("predict", "fit", "new.parquet", "--keep", "=name")
    assert got == {"=name": cells, "mean": pytest.approx(list(fit.predict({"price": [20] * 8})))}


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("price,region\n20,West\n", "", "level 'West' in row 2"),
        ("price,region\n20,NORTH\n", "", "--merge-labels"),
        ("price,region\ncheap,North\n", "", "'cheap' in row 2"),
        ('price,region\n"20,5",North\n', "", "--decimal"),
        ("cost,region\n20,North\n", "", "no column 'price'"),
        ("price;region\n20;North\n", "", "--sep ';'"),
        ("price,region\n20,North\n", "--keep shop", "--keep 'shop' is not a column"),
        ("price,region\n20,North\n", "--precision 2", "Add --interval"),
        ("price,region\n20,North\n", "--level 95", "between 0 and 1"),
    ],
)
def test_refusals(refusal, shop, text, options, message):
    saved("sales ~ price + region", shop)
    assert message in refusal("predict", "fit", "-", *options.split(), text=text)


def test_csv_is_not_written_under_another_formats_name(refusal):
    assert "writes CSV, not .xlsx" in refusal("predict", "fit", "new.csv", "--out", "out.xlsx")
