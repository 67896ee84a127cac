import itertools

import matplotlib
import pytest
from cases import correlated
from drawn import legend_names, rendered_texts, row_names
from matplotlib import pyplot
from matplotlib.figure import Figure

import modelavg as mv
from modelavg.plots import style

ODD = [r"$\bad$", "$x^2$", "_hidden", "<b>&"]


@pytest.fixture(scope="module")
def odd():
    data = correlated(0, 60, 4, signal=(1, 1, 1, 1)).set_axis([*ODD, "$y$"], axis=1)
    return mv.bma("`$y$` ~ .", data), data


@pytest.mark.parametrize("kind", ["inclusion", "models", "coefficients", "joint", "weights"])
def test_names_are_drawn_as_typed(kind, odd, ax):
    texts = rendered_texts(odd[0].plot(kind, ax))
    assert all(any(name in text for text in texts) for name in ODD)


def test_titles_labels_and_legends_are_drawn_as_typed(odd, ax):
    fit, data = odd
    assert ODD[0] in rendered_texts(fit.plot("density", style.blank_axes(), column=ODD[0]))
    style.legend(fit.plot("residuals", ax, data=data), ax.lines[:1] * 4, ODD)
    assert legend_names(ax) == ODD
    assert {"Predicted $y$", *ODD} <= set(rendered_texts(ax))


def test_long_names_are_shortened_but_stay_distinct():
    alike = ["a" * 30 + middle + "z" * 30 for middle in ("41", "42")]
    first, second, other, broken = style.plain_names([*alike, "b" * 50 + "end", "a\nb"])
    assert [first, second] == [f"{'a' * 21}…{middle}…{'z' * 10}" for middle in ("41", "42")]
    assert (len(other), other[-3:], broken) == (32, "end", r"a\nb")


@pytest.mark.parametrize("kind", ["inclusion", "joint"])
def test_the_sixty_heaviest_names_are_legible(kind, ax):
    data = correlated(1, 120, 70).rename(columns=lambda name: name.replace("x", "long name " * 5))
    fit = mv.bma("y ~ .", data, max_terms=1)
    fit.plot(kind, ax).figure.draw_without_rendering()
    labels = ax.get_yticklabels()
    boxes = [label.get_window_extent() for label in labels]
    assert len(set(row_names(ax))) == 60
    assert "60 of 70 terms" in ax.get_title("left")
    assert min(label.get_fontsize() for label in labels) >= 7
    assert all(box.x0 >= 0 for box in boxes)
    assert not any(first.overlaps(second) for first, second in itertools.pairwise(boxes))


def test_a_legend_leaves_the_axis_multiplier_in_view(crime, ax):
    data = crime.assign(y=1e9 * crime.y)
    mv.bma("y ~ .", data).plot("residuals", ax, data=data).figure.draw_without_rendering()
    multiplier = ax.yaxis.get_offset_text()
    assert multiplier.get_text() == "1e8"
    assert not multiplier.get_window_extent().overlaps(ax.get_legend().get_window_extent())


def test_the_users_figure_is_left_alone_and_a_new_one_is_pyplots(fit):
    matplotlib.use("agg")
    figure, open_before = Figure((3, 2)), pyplot.get_fignums()
    fit.plot("models", figure.add_subplot())
    assert figure.get_size_inches().tolist() == [3, 2]
    assert pyplot.get_fignums() == open_before
    ax = fit.plot()
    assert ax is pyplot.gca()
    pyplot.close(ax.figure)


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("pie", {}, "kind must be one of 'inclusion'"),
        ("size", {"terms": 3}, "no option 'terms'"),
        ("inclusion", {"terms": 0}, "whole number above 0"),
        ("inclusion", {"terms": ["Edu"]}, "got 'Edu'"),
        ("inclusion", {"ax": "left"}, "ax must be"),
        ("models", {"models": 2.5}, "whole number above 0"),
        ("density", {"column": "Edu"}, "Edu"),
        ("coefficients", {"level": 95}, "level"),
        ("residuals", {}, "Pass data="),
        ("convergence", {}, "not sampled"),
    ],
)
def test_bad_requests_are_explained_and_open_no_figure(kind, options, message, fit):
    open_before = pyplot.get_fignums()
    with pytest.raises(mv.InputError, match=message):
        fit.plot(kind, **options)
    assert pyplot.get_fignums() == open_before
