"""What the differences between methods amount to, in words."""

from __future__ import annotations

from collections.abc import Sequence

import pandas as pd

ALPHA = 0.05


def standings(p_value: pd.Series) -> list[str]:
    """From each method's test against the one with the lowest loss, which comes first.

    The truly best method can fall behind any of the others by luck, so they share that chance:
    one side of the test each, by Bonferroni.
    """
    level = min(ALPHA, 2 * ALPHA / (len(p_value) - 1))
    rest = ["behind" if p < level else "tied" for p in p_value.iloc[1:]]
    return ["tied" if "tied" in rest else "best", *rest]


def in_words(table: pd.DataFrame, differences: pd.DataFrame) -> str:
    lowest, *close = table.index[table.standing != "behind"]
    behind = list(table.index[table.standing == "behind"])
    if not close:
        sentences = [f"{lowest} predicts best: it is clearly ahead of {_joined(behind)}."]
    else:
        sentences = [
            f"{lowest} has the lowest loss, but it and {_joined(close)} cannot be told apart."
        ]
        if behind:
            sentences.append(f"Clearly behind it: {_joined(behind)}.")
    if len(table) > 2 and {"bma", "stack"} <= set(table.index):
        pair = differences.loc["bma", "stack"]
        lower = "stacking" if pair.difference > 0 else "BMA"
        if pair.p_value < ALPHA:
            sentences.append(f"Of BMA and stacking, taken as a pair alone, {lower} is ahead.")
        else:
            sentences.append(f"BMA and stacking cannot be told apart; {lower} has the lower loss.")
    return " ".join(sentences)


def _joined(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
