"""A file as people save it gives the clean file's result, or a message with the way out."""

import pandas as pd
import pytest

import modelavg as mv

FORMULA = "sales ~ region + price + income + promo + C(floors)"
BMA = ("bma", "-", "--formula", FORMULA)


def csv(frame, **options):
    return frame.to_csv(**{"index": False, "lineterminator": "\n"} | options)


def with_cell(frame, column, value):
    """The change falls in row 5 of the file."""
    return csv(frame.assign(**{column: frame[column].astype(object).mask(frame.index == 3, value)}))


def with_totals(frame, label):
    sums = frame[["price", "income", "sales"]].sum()
    return csv(frame) + "{},{:.2f},{:.0f},,,{:.1f}\n".format(label, *sums)


def with_thousands(frame):
    return csv(frame.assign(income=frame.income.map("{:,}".format)))


def with_points(frame):
    income = frame.income.map("{:,}".format).str.replace(",", ".")
    return csv(frame.assign(income=income), sep=";", decimal=",")


def assert_same(got, expected):
    pd.testing.assert_frame_equal(pd.DataFrame(got["coef"]).T, expected.coef, rtol=1e-10)


SAME = {
    "bom": (lambda f: "\ufeff" + csv(f, quoting=1), []),
    "windows": (lambda f: csv(f, lineterminator="\r\n").encode("cp1252"), ["--encoding", "cp1252"]),
    "utf-16": (lambda f: csv(f, sep="\t").encode("utf-16"), ["--encoding=utf-16", "--sep=tab"]),
    "blank rows": (lambda f: "\n" + csv(f).replace("\n", "\n\n \t\n"), []),
    "separator rows": (lambda f: ",,,,,\n" + csv(f).replace("\n", "\n,,,,,\n"), []),
    "trailing commas": (lambda f: csv(f).replace("\n", ",,\n"), []),
    "trailing commas in data": (lambda f: csv(f).replace("\n", ",\n").replace(",\n", "\n", 1), []),
    "many trailing commas": (
        lambda f: csv(f).replace("\n", ",,,,,,,\n").replace(",,,,,,,", "", 1),
        [],
    ),
    "padding": (lambda f: csv(f).replace(",", "\xa0 , ").replace("North", "North  ", 1), []),
    "loose accent": (lambda f: csv(f).replace("è", "e\u0300", 1), []),
    "semicolons": (lambda f: csv(f, sep=";", decimal=","), ["--sep", ";", "--decimal", ","]),
    "thousands": (with_thousands, ["--thousands", ","]),
    "grouping points": (with_points, ["--sep=;", "--thousands=.", "--decimal=,"]),
    "title": (lambda f: 'The "big sale\n\n' + csv(f), ["--skip-rows", "1"]),
    "totals": (lambda f: with_totals(f, "Total") + "\n", ["--skip-footer", "1"]),
    "note": (lambda f: csv(f) + "x,see above\n", ["--skip-footer", "1"]),
    "units": (lambda f: csv(f).replace("\n", "\n,EUR,EUR,,,EUR\n", 1), ["--skip-units", "1"]),
    "write.table": (lambda f: csv(f, index=True, index_label=False), ["--row-names"]),
    "label case": (lambda f: with_cell(f, "region", "GENÈVE."), ["--merge-labels"]),
    "padded numbers": (
        lambda f: csv(f.assign(income=f.income.map("{:06}".format))),
        ["--numeric=income"],
    ),
    "unused notes": (lambda f: csv(f.assign(note=["NA", "a", "A"] * 6)), []),
}


@pytest.mark.parametrize(("write", "options"), SAME.values(), ids=SAME)
def test_same_result_as_the_clean_file(fitted, shop, write, options):
    assert_same(fitted(*BMA, *options, text=write(shop)), mv.bma(FORMULA, shop))


@pytest.mark.parametrize("header", ["", "Unnamed: 0"])
@pytest.mark.parametrize("names", [range(1, 19), list("abcdefghijklmnopqr")])
def test_row_names_are_not_a_term(fitted, shop, header, names):
    text = csv(shop.set_axis(names), index=True, index_label=header)
    assert_same(fitted("bma", "-", "--target", "sales", text=text), mv.bma("sales ~ .", shop))


@pytest.mark.parametrize(
    ("column", "mark", "options"),
    [
        ("price", "NA", []),
        ("price", " . ", []),
        ("promo", "NA", []),
        ("region", " ", []),
        ("income", "-999", ["--na", "-999"]),
        ("region", "NA", ["--na", "NA"]),
    ],
)
def test_missing_values(fitted, shop, column, mark, options):
    got = fitted(*BMA, *options, text=with_cell(shop, column, mark))
    assert_same(got, mv.bma(FORMULA, shop.drop(3)))
    assert got["diagnostics"]["rows_dropped"] == 1


@pytest.mark.parametrize(("label", "options"), [("None", []), ("NA", ["--na", ""])])
def test_labels_that_pandas_takes_for_missing(fitted, shop, label, options):
    shop = shop.replace("North", label)
    assert_same(fitted(*BMA, *options, text=csv(shop)), mv.bma(FORMULA, shop))


def test_a_declared_factor_takes_labels_as_they_are(fitted, shop):
    text = with_cell(shop, "region", "north")
    got = fitted("bma", "-", "--formula", "sales ~ C(region)", text=text)
    assert {"C(region)[T.North]", "C(region)[T.north]"} < set(got["coef"])


def test_a_last_row_can_be_declared_data(fitted, shop):
    shop.loc[17, "region"] = "Average"
    assert_same(fitted(*BMA, "--skip-footer", "0", text=csv(shop)), mv.bma(FORMULA, shop))


REFUSED = {
    "empty": (lambda f: "\n", "is empty"),
    "header only": (lambda f: csv(f[:0]), "no rows of data"),
    "cp1252": (lambda f: csv(f).encode("cp1252"), "--encoding"),
    "utf-16": (lambda f: csv(f[["price", "sales"]]).encode("utf-16-le"), "--encoding"),
    "semicolons": (lambda f: csv(f, sep=";", decimal=","), "pass --sep ';'"),
    "tabs": (lambda f: csv(f, sep="\t"), "pass --sep tab"),
    "title": (lambda f: "Sales\n" + csv(f), "--skip-rows"),
    "padded title": (lambda f: "Sales,,,,,\n" + csv(f), "--skip-rows 1."),
    "title of two cells": (lambda f: "Sales,2024\n" + csv(f), "--skip-rows"),
    "repeated name": (lambda f: csv(f).replace("income", "price "), "more than one column 'price'"),
    "short header": (lambda f: csv(f, index=True, index_label=False), "pass --row-names"),
    "unnamed column": (lambda f: csv(f).replace("income", ""), "column 3, which the header"),
    "short row": (lambda f: with_cell(f, "price", "x").replace(",x", ""), "Row 5 has 5 cells, but"),
    "cut off": (lambda f: csv(f) + "North,20.1,5", "Row 20 has 3 cells, but the header has 6"),
    "units": (lambda f: csv(f).replace("\n", "\n,EUR,EUR,,,EUR\n", 1), "--skip-units 1"),
    "title as wide": (lambda f: "a,b,c,d,e,f\n" + csv(f), "--skip-rows 1 if it is the header"),
    "Excel's note": (lambda f: "sep=;\n" + csv(f, sep=";"), "--skip-rows 1 --sep ';'"),
    "empty column": (lambda f: csv(f.assign(price="NA")), "--drop price"),
    "codes": (lambda f: csv(f.assign(price=["01", "10"] * 9)), "Pass --numeric price"),
    "long first row": (
        lambda f: csv(f).replace("\n", "\n1,2,3,4,5,6,", 1),
        "which the header does not name",
    ),
    "long later row": (lambda f: csv(f) + "1," * 200, "Row 20 has more cells than the header's 6"),
    "open quote": (lambda f: csv(f) + '"North,1', "quote in row 20 is never closed"),
    "case": (lambda f: with_cell(f, "region", "NORTH"), "'NORTH' in row 5, but 'North' in row 3"),
    "full stop": (lambda f: with_cell(f, "region", "North."), "pass --merge-labels"),
    "invisible": (lambda f: with_cell(f, "region", "\u200bNorth"), "'\\u200bNorth' in row 5"),
    "NA label": (lambda f: with_cell(f, "region", "NA"), "--na 'NA' if it is missing, or --na ''"),
    "stray text": (lambda f: with_cell(f, "price", "-"), "'-' in row 5, among numbers"),
    "decimal commas": (lambda f: csv(f, decimal=","), "Pass --decimal or --thousands"),
    "thousands": (with_thousands, "Pass --decimal or --thousands"),
    "percent": (lambda f: csv(f.assign(price=["5%", "10%"] * 9)), "'5%' in row 2, which is not a"),
    "dates": (lambda f: csv(f.assign(price=["2024-01-05", "2024-02-05"] * 9)), "like a date"),
    "names": (lambda f: csv(f.assign(region=[*"abcdefghijklmnopqr"])), "leave it out with --drop"),
    "labelled totals": (lambda f: csv(f) + "Mean,20,5000,,2,3000\n", "Row 20 looks like a total"),
    "bare totals": (lambda f: with_totals(f, ""), "--skip-footer 1"),
}


@pytest.mark.parametrize(("write", "message"), REFUSED.values(), ids=REFUSED)
def test_ambiguous_files_are_refused(refusal, shop, write, message):
    assert message in refusal(*BMA, text=write(shop))


@pytest.mark.parametrize(
    "labels",
    [
        ("5 kg", "7.5 kg"),
        ("USD 5", "USD 7"),
        ("Jan 5, 2024", "Feb 5, 2024"),
        ("5 March 2024", "6 March 2024"),
        ("Jan-24", "Feb-24"),
        ("2024-01", "2024-02"),
        ("2024Q1", "2024Q2"),
        ("Q1 2024", "Q2 2024"),
        ("09:30", "10:30"),
    ],
)
def test_quantities_as_text_are_factors_only_on_request(refusal, fitted, shop, labels):
    text = csv(shop.assign(price=labels * 9))
    assert "--factor price" in refusal(*BMA, text=text)
    assert f"price[T.{max(labels)}]" in fitted(*BMA, "--factor", "price", text=text)["coef"]


@pytest.mark.parametrize(
    "labels", [("1st", "2nd"), ("18-24", "25-34"), ("Q1", "Q2"), ("May", "June")]
)
def test_labels_with_digits_are_labels(fitted, shop, labels):
    assert (
        f"price[T.{max(labels)}]" in fitted(*BMA, text=csv(shop.assign(price=labels * 9)))["coef"]
    )


@pytest.mark.parametrize(
    ("labels", "levels"),
    [
        (("1.1", "1.10", "2"), ["1.10", "2"]),
        (("01", "1", "02"), ["02", "1"]),
        (("10", "9", "1"), ["9", "10"]),
    ],
)
def test_factors_keep_distinct_labels_distinct(fitted, shop, labels, levels):
    got = fitted(*BMA, "--factor", "region", text=csv(shop.assign(region=labels * 6)))
    assert list(got["coef"])[1:3] == [f"region[T.{level}]" for level in levels]


def test_points_between_semicolons_are_not_guessed(refusal, fitted, shop):
    options = ("bma", "-", "--formula", "income ~ floors", "--sep", ";")
    text = with_points(shop.assign(income=shop.income + 1000))
    assert "Pass --thousands . --decimal , if it does" in refusal(*options, text=text)
    expected = mv.bma("income ~ floors", shop.assign(income=shop.income / 1000 + 1))
    assert_same(fitted(*options, "--decimal", ".", text=text), expected)


def test_short_rows_can_be_declared_missing_values(fitted, shop):
    text = with_cell(shop, "sales", "x").replace(",x", "")
    assert_same(fitted(*BMA, "--pad-rows", text=text), mv.bma(FORMULA, shop.drop(3)))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("id", range(1, 19)),
        ("ShopID", [7, 31, 45] * 6),
        ("invoice no", [900 + k * k for k in range(18)]),
        ("zip code", [10115, 20095, 80331] * 6),
        ("X", range(1, 19)),
        ("shop", range(118, 100, -1)),
    ],
)
def test_an_identifier_is_a_term_only_on_request(refusal, fitted, shop, name, values):
    text, every = csv(shop.assign(**{name: values})), ("bma", "-", "--target", "sales")
    assert f"{name!r} looks like an identifier" in refusal(*every, text=text)
    assert "identifier" in refusal("bma", "-", "--formula", "sales ~ . - price", text=text)
    assert_same(fitted(*every, "--drop", name, text=text), mv.bma("sales ~ .", shop))
    assert name in fitted(*every, "--numeric", name, text=text)["coef"]
    assert name in fitted("bma", "-", "--formula", f"sales ~ . + `{name}`", text=text)["coef"]


@pytest.mark.parametrize("name", ["Year", "day of trial", "x1", "t"])
def test_a_time_may_count_the_rows(fitted, shop, name):
    text = csv(shop.assign(**{name: range(2001, 2019)}))
    assert name in fitted("bma", "-", "--target", "sales", text=text)["coef"]


def test_the_librarys_messages_count_rows_as_the_file_does(refusal, shop):
    text = "Sales\n\n" + with_cell(shop, "price", "")
    message = refusal(*BMA, "--skip-rows", "1", "--missing", "raise", text=text)
    assert "in row 7. Fill them in, or pass --missing 'drop'" in message


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--sep=;;", "--sep must be one ASCII character"),
        ("--thousands=.", "are both '.'"),
        ("--encoding=klingon", "'klingon' is unknown"),
    ],
)
def test_bad_reading_options(refusal, shop, option, message):
    assert message in refusal(*BMA, option, text=csv(shop))


@pytest.mark.parametrize("cells", [("5.6", "17.25"), ("0.125", "0.250"), ("1.2.2020", "15.3.2020")])
def test_a_thousands_mark_counts_only_between_groups(refusal, shop, cells):
    text = csv(shop.assign(price=cells * 9), sep=";", decimal=",")
    marks = ("--sep=;", "--thousands=.", "--decimal=,")
    assert f"Column 'price' has {cells[0]!r}" in refusal(*BMA, *marks, text=text)


@pytest.mark.parametrize(("cell", "mark"), [("12,34,567", ","), ("1\xa0234\u202f567", " ")])
def test_other_groupings(fitted, shop, cell, mark):
    got = fitted(*BMA, "--thousands", mark, text=with_cell(shop, "income", cell))
    shop.loc[3, "income"] = 1234567
    assert_same(got, mv.bma(FORMULA, shop))


def test_a_compared_formula_has_its_columns_checked(refusal, shop):
    options = ("compare", "-", "--formula", "sales ~ price", "--method", "sales ~ region")
    assert "--merge-labels" in refusal(*options, text=with_cell(shop, "region", "NORTH"))


def test_a_number_that_means_missing_is_found_among_text(fitted, shop):
    text = with_cell(shop, "price", "-9,999.00")
    got = fitted(*BMA, "--thousands=,", "--na=-9999", text=text)
    assert_same(got, mv.bma(FORMULA, shop.drop(3)))


def test_row_names_of_a_subset_are_not_fitted(refusal, shop):
    text = csv(shop.assign(X=[*range(1, 10), *range(14, 23)]))
    assert "'X' looks like an identifier" in refusal("bma", "-", "--target", "sales", text=text)
