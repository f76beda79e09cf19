"""Tables of runs: each variant's mean and spread over seeds, and its gap to a baseline."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.stats import t as student

from n2d3_book.tables import score_label


def paired_gaps(runs: pd.DataFrame, score: str, baseline: str) -> pd.DataFrame:
    """Each variant's gap to the baseline, half its 95% interval, and the least detectable gap.

    Runs of one seed share their first weights and their data, so each seed's own effect is fitted
    and taken out. What is left is pooled over the variants: for two, this is the paired t-test.
    """
    variants = pd.get_dummies(runs["variant"]).drop(columns=baseline)
    design = np.hstack([variants, pd.get_dummies(runs["seed"])]).astype(float)
    solver, freedom = np.linalg.pinv(design), len(runs) - design.shape[1]
    effects = solver @ runs[score].to_numpy()
    variance = np.square(runs[score] - design @ effects).sum() / freedom
    errors = np.sqrt(variance * np.square(solver).sum(1))
    at_five_percent, four_times_in_five = student.ppf([0.975, 0.8], freedom)
    gaps = {
        "gap": effects,
        "margin": at_five_percent * errors,
        "detectable": (at_five_percent + four_times_in_five) * errors,
    }
    return pd.DataFrame(gaps)[: variants.shape[1]].set_axis(variants.columns)


def summarise(runs: pd.DataFrame, scores: Sequence[str]) -> dict[str, dict[str, str]]:
    """For each variant, its seeds and each score's mean ± standard deviation."""

    def cell(values: pd.Series) -> str:
        decimals = _decimals(runs[values.name])
        spread = f" ± {values.std():.{decimals}f}" if len(values) > 1 else ""
        return f"{values.mean():.{decimals}f}{spread}"

    return {
        str(variant): {"seeds": str(len(group))}
        | {score_label(score): cell(group[score]) for score in scores if score in group}
        for variant, group in runs.groupby("variant", sort=False)
    }


def differences(
    runs: pd.DataFrame, scores: Sequence[str], baseline: str
) -> dict[str, dict[str, str]]:
    """`paired_gaps` as a table, in bold where an interval leaves out zero."""
    others = [variant for variant in runs["variant"].unique() if variant != baseline]
    rows: dict[str, dict[str, str]] = {row: {} for row in (*others, "detectable")}
    for score in (score for score in scores if score in runs):
        gaps, decimals = paired_gaps(runs, score, baseline), _decimals(runs[score])
        for variant, gap, margin, _ in gaps.itertuples():
            text = f"{gap:+.{decimals}f} ± {margin:.{decimals}f}"
            rows[variant][score_label(score)] = f"**{text}**" if abs(gap) > margin else text
        rows["detectable"][score_label(score)] = f"{gaps['detectable'].max():.{decimals}f}"
    return rows


def _decimals(values: pd.Series) -> int:
    return 3 if values.abs().max() < 1.5 else 1
