import base64
from collections import defaultdict
from html.parser import HTMLParser

import numpy as np
import pytest
from cases import correlated, reference_data
from drawn import svg_texts

import modelavg as mv


class Page(HTMLParser):
    """What a browser would find: tags, attributes, and the text of paragraphs, rows and code."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.blocks = set(), defaultdict(list), defaultdict(list)
        self.open = None
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        for name, value in attrs:
            self.attributes[name].append(value)
        if tag in ("p", "tr", "code", "h1", "h2"):
            self.open = tag
            self.blocks[tag].append([])

    def handle_endtag(self, tag):
        self.open = None if tag == self.open else self.open

    def handle_data(self, data):
        if self.open:
            self.blocks[self.open][-1].append(data)

    def texts(self, tag):
        return ["".join(parts) for parts in self.blocks[tag]]

    def finding(self, lead):
        return " ".join(text for text in self.texts("p") if text.startswith(lead))

    @property
    def pictures(self):
        svgs = (base64.b64decode(src.partition(",")[2]).decode() for src in self.attributes["src"])
        return dict(zip(self.attributes["alt"], map(svg_texts, svgs), strict=True))

    def repeat(self, data):
        namespace = {"data": data}
        exec(self.texts("code")[0], namespace)
        return namespace["result"]


@pytest.fixture
def page_of(tmp_path):
    def write(fit, **options):
        fit.report(tmp_path / "page.html", **options)
        return Page(tmp_path / "page.html")

    return write


def test_findings_tables_plots_and_the_call(page_of):
    data = mv.datasets.uscrime()
    fit = mv.bma("y ~ M + Ed + Po1 + Po2 + LF + Ineq", data, prior=mv.GPrior(100), always="M")
    page = page_of(fit, data=data)
    assert page.finding("In every model") == "In every model, by design: M (positive)."
    assert "Ineq (over 99%, positive)" in page.finding("Very likely")
    assert "M (" not in page.finding("Very likely")
    assert f"LF ({fit.inclusion['LF']:.0%})" in page.finding("Probably not")
    assert "Po1 and Po2 (at least one: over 99%)" in page.finding("Terms that stand in")
    numbers = [*fit.coef.loc["Ed"], *fit.coef_interval().loc["Ed"]]
    assert ["Ed", f"{fit.inclusion['Ed']:.3f}", *map("{:.4g}".format, numbers)] in page.blocks["tr"]
    assert set(fit.inclusion.index) < set(page.pictures["Inclusion of terms"])
    assert {"Residuals", "Calibration", "Model size", "Joint inclusion"} < set(page.pictures)
    assert page.repeat(data).coef.equals(fit.coef)
    assert all(src.startswith("data:") for src in page.attributes["src"])
    assert all(href.startswith("#") for href in page.attributes["href"])


def test_names_stay_text(page_of):
    names = ["<script>alert(1)</script>", '"><i onload="x', "{{ 7*7 }} $a$ 価格", "</title><u>"]
    data = correlated(0, 50, 3, signal=(2, 2, 2)).set_axis(names, axis=1)
    page = page_of(mv.stack(f"`{names[-1]}` ~ .", data), data=data)
    assert not page.tags & {"script", "i", "u", "link"}
    assert "onload" not in page.attributes
    assert page.texts("h1") == [f"Stack for {names[-1]}"]
    assert set(names[:3]) < {row[0] for row in page.blocks["tr"] if row}
    assert set(names[:3]) < set(page.pictures["Inclusion of terms"])
    assert "not a probability" in page.finding("What this is")


def test_one_model_has_no_findings_about_inclusion(page_of):
    fit = mv.bma("type ~ glu + bp + ped", reference_data("pima"), family="binomial").best()
    page = page_of(fit)
    assert "One logistic regression" in page.finding("What this is")
    assert "chosen from the data" in page.finding("Note")
    assert not page.finding("Very likely")
    assert list(page.pictures) == ["Coefficients, with 95% intervals"]


def test_labels_and_failed_checks_are_put_in_words(page_of):
    data = correlated(0, 80, 1).assign(f=["a", "b"] * 40)
    data["y"] = np.where(data.y - 3 * (data.f == "b") > 0.5, "yes", "no")
    data["copy"] = data.x0 + 0.01 * np.sin(np.arange(80))
    page = page_of(mv.bma("y ~ .", data, family="binomial", positive="no"))
    assert "makes y = 'no' more likely" in page.finding("What this is")
    assert "f (over 99%, positive for f[T.b])" in page.finding("Very likely")
    assert "nearly repeat" in page.finding("Caution")


def test_new_rows_are_plotted_and_only_the_fitted_ones_are_checked(page_of):
    data, counts = correlated(0, 60, 2), np.arange(40) % 3 + 1
    fit = mv.bma("y ~ .", data[:40], models="full", counts=counts)
    fitted = page_of(fit, data=data[:40], counts=counts)
    new = page_of(fit, data=data[40:], counts=1)
    assert "Residuals" in new.pictures
    assert ["leverage" in "".join(page.texts("tr")) for page in (fitted, new)] == [True, False]


def test_a_sampled_fit_shows_its_chains(page_of):
    fit = mv.bma("y ~ .", correlated(0, 40, 4), search=mv.MCMC(0.05, chains=4))
    page = page_of(fit)
    assert f"{100 * fit.diagnostics.mc_error.max():.2g} perc" in page.finding("The models were")
    assert {"Agreement of the chains", "Trace of the chains"} < set(page.pictures)


def test_a_page_repeats_and_survives_a_failed_rewrite(tmp_path):
    data = correlated(0, 30, 2)
    fit, first, second = mv.bma("y ~ .", data, models="full"), tmp_path / "a", tmp_path / "b"
    fit.report(first)
    fit.report(second)
    with pytest.raises(mv.InputError, match="'y'"):
        fit.report(first, data=data.drop(columns="y"))
    with pytest.raises(mv.InputError, match="folder does not exist"):
        fit.report(tmp_path / "none" / "c")
    assert first.read_bytes() == second.read_bytes()
    assert set(tmp_path.iterdir()) == {first, second}


def test_a_comparison(tmp_path):
    data = correlated(0, 40, 3)
    result = mv.compare("y ~ .", data, ["bma", "intercept"], cv=4, random_state=3)
    result.report(tmp_path / "page.html")
    page = Page(tmp_path / "page.html")
    assert result.verdict in page.finding("Verdict")
    assert {"bma", "intercept"} < set(page.pictures["Held-out loss beyond that of bma"])
    assert page.repeat(data).table.equals(result.table)
