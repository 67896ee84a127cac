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
    "padding": (lambda f: csv(f).replace(",", "\xa0 , ").replace("North", "North  ", 1), []),
    "loose accent": (lambda f: csv(f).replace("è", "e\u0300", 1), []),
    "semicolons": (lambda f: csv(f, sep=";", decimal=","), ["--sep", ";", "--decimal", ","]),
    "thousands": (with_thousands, ["--thousands", ","]),
    "title": (lambda f: 'The "big sale\n\n' + csv(f), ["--skip-rows", "1"]),
    "totals": (lambda f: with_totals(f, "Total") + "\n", ["--skip-footer", "1"]),
    "note": (lambda f: csv(f) + "x,see above\n", ["--skip-footer", "1"]),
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
    "padded title": (lambda f: "Sales,,,,,\n" + csv(f), "--skip-rows"),
    "title of two cells": (lambda f: "Sales,2024\n" + csv(f), "--skip-rows"),
    "repeated name": (lambda f: csv(f).replace("income", "price "), "more than one column 'price'"),
    "short header": (lambda f: csv(f, index=True, index_label=False), "column 7, which the header"),
    "long first row": (lambda f: csv(f).replace("\n", "\n1,2,3,4,5,6,", 1), "Row 2 has more"),
    "long later row": (lambda f: csv(f) + "1," * 20, "Row 20 has more cells than the header's 6"),
    "open quote": (lambda f: csv(f) + '"North,1', "quote in row 20 is never closed"),
    "case": (lambda f: with_cell(f, "region", "NORTH"), "'NORTH' in row 5, but 'North' in row 3"),
    "full stop": (lambda f: with_cell(f, "region", "North."), "spell them alike"),
    "invisible": (lambda f: with_cell(f, "region", "\u200bNorth"), "'\\u200bNorth' in row 5"),
    "NA label": (lambda f: with_cell(f, "region", "NA"), "--na 'NA' if it is missing, or --na ''"),
    "stray text": (lambda f: with_cell(f, "price", "-"), "'-' in row 5, among numbers"),
    "decimal commas": (lambda f: csv(f, decimal=","), "Pass --decimal or --thousands"),
    "thousands": (with_thousands, "Pass --decimal or --thousands"),
    "percent": (lambda f: csv(f.assign(price=["5%", "10%"] * 9)), "'5%' in row 2, which is not a"),
    "dates": (lambda f: csv(f.assign(price=["2024-01-05", "2024-02-05"] * 9)), "like a date"),
    "labelled totals": (lambda f: csv(f) + "Mean,20,5000,,2,3000\n", "Row 20 looks like a total"),
    "bare totals": (lambda f: with_totals(f, ""), "--skip-footer 1"),
}


@pytest.mark.parametrize(("write", "message"), REFUSED.values(), ids=REFUSED)
def test_ambiguous_files_are_refused(refusal, shop, write, message):
    assert message in refusal(*BMA, text=write(shop))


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
