"""Every format gives the result of the frame that was saved in it."""

import importlib.util
from decimal import Decimal

import pandas as pd
import pytest

import modelavg as mv

WRITERS = {
    "shop.TSV": lambda frame, path: frame.to_csv(path, sep="\t", index=False),
    "shop.xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "shop.parquet": lambda frame, path: frame.to_parquet(path),
    "shop.dta": lambda frame, path: frame.to_stata(path, write_index=False, version=118),
}
FORMATS = dict(zip(WRITERS, ("tsv", "excel", "parquet", "stata"), strict=True))

pytestmark = pytest.mark.usefixtures("folder")


@pytest.fixture
def gives(fitted):
    def check(frame, name, *options, text=None):
        got = fitted("bma", name, "--target", "sales", *options, text=text)
        expected = mv.bma("sales ~ .", frame).coef
        pd.testing.assert_frame_equal(pd.DataFrame(got["coef"]).T, expected, rtol=1e-10)

    return check


@pytest.mark.parametrize("name", WRITERS)
def test_by_extension_and_on_standard_input(gives, shop, folder, name):
    WRITERS[name](shop, name)
    gives(shop, name)
    gives(shop, "-", "--format", FORMATS[name], text=(folder / name).read_bytes())


@pytest.mark.parametrize("name", WRITERS)
def test_untidy_cells(gives, shop, name):
    untidy = shop.assign(
        region=shop.region.mask(shop.index == 1, " North "),
        price=shop.price.astype(str),
        income=shop.income.mask(shop.index == 3, -999),
    )
    WRITERS[name](untidy, name)
    gives(shop.drop(3), name, "--na", "-999")


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize(
    ("values", "message"),
    [(pd.to_datetime(["2024-01-05", "2024-02-05"] * 9), "date"), (["01", "02"] * 9, "--factor x")],
)
def test_dates_and_codes_are_not_silently_factors(refusal, shop, name, values, message):
    WRITERS[name](shop.assign(x=values), name)
    assert message in refusal("bma", name, "--target", "sales")


@pytest.mark.parametrize("name", list(WRITERS)[1:])
def test_a_damaged_file(refusal, shop, folder, name):
    WRITERS[name](shop, name)
    (folder / name).write_bytes((folder / name).read_bytes()[:700])
    assert f"cannot be read as {FORMATS[name]}" in refusal("bma", name, "--target", "sales")


def test_sheets_titles_and_row_names(gives, refusal, command, shop):
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame({"Notes": ["None"]}).to_excel(book, sheet_name="About", index=False)
        shop.to_excel(book, sheet_name="Data", startrow=2)
        book.sheets["Data"]["A1"] = "Sales by shop"
    bma = ("bma", "book.xlsx", "--target", "sales")
    assert "sheets 'About', 'Data'" in command(*bma).stderr
    assert "--sheet" in refusal(*bma)
    assert "not among the sheets: 'About', 'Data'" in refusal(*bma, "--sheet", "3")
    assert "Row 3 has 'region'" in refusal(*bma, "--sheet", "Data")
    gives(shop, "book.xlsx", "--sheet", "Data", "--skip-rows", "1")
    gives(shop, "book.xlsx", "--sheet", "2", "--skip-rows", "2")


def test_the_decimal_mark_leaves_excels_own_numbers_alone(gives, shop):
    price = shop.price.astype(object).mask(shop.index == 0, str(shop.price[0]).replace(".", ","))
    shop.assign(price=price).to_excel("shop.xlsx", index=False)
    gives(shop, "shop.xlsx", "--decimal", ",", "--thousands", ".")


def test_parquet_keeps_its_types_and_a_named_index(gives, shop):
    shop["region"] = pd.Categorical(shop.region, ["South", "North", "Genève"])
    typed = shop.assign(price=[Decimal(str(price)) for price in shop.price]).convert_dtypes()
    typed.set_index("region").to_parquet("shop.parquet")
    gives(shop, "shop.parquet")
    shop.assign(tags=[[1, 2]] * 18).to_parquet("shop.parquet")
    gives(shop, "shop.parquet", "--drop", "tags")


def test_stata_value_labels(gives, refusal, shop):
    names = {1: "one", 2: "two", 3: "three"}
    shop.to_stata("all.dta", write_index=False, version=118, value_labels={"floors": names})
    gives(shop.assign(floors=pd.Categorical(shop.floors.map(names), names.values())), "all.dta")

    coded = shop.assign(floors=shop.floors.mask(shop.index == 3, 99))
    labels = {"floors": {99: "refused"}}
    coded.to_stata("one.dta", write_index=False, version=118, value_labels=labels)
    assert "--na 'refused' --numeric floors" in refusal("bma", "one.dta", "--target", "sales")
    gives(shop.drop(3), "one.dta", "--na", "refused", "--numeric", "floors")


def test_parquet_without_its_extra(refusal, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert "pip install pyarrow" in refusal("bma", "shop.parquet", "--target", "sales")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("old.xls", ".xls files are not read"),
        ("a.csv --sheet 2", "--sheet does not apply"),
        ("a.dta --skip-rows 2", "--skip-rows does not apply"),
        ("a --format spss", "--format must be one of"),
        (".", "Is a directory"),
    ],
)
def test_wrong_formats(refusal, arguments, message):
    assert message in refusal("bma", *arguments.split(), "--target", "y")


@pytest.mark.parametrize("label", ["North ", "NORTH"])
def test_categories_are_checked_as_other_labels_are(gives, refusal, shop, label):
    untidy = shop.region.mask(shop.index == 1, label).astype("category")
    shop.assign(region=untidy).to_parquet("shop.parquet")
    assert "--merge-labels" in refusal("bma", "shop.parquet", "--target", "sales")
    gives(shop, "shop.parquet", "--merge-labels")
