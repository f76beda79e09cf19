"""Tables of runs: each variant's mean and spread over seeds, and what exceeds that noise."""

import math
from collections.abc import Sequence

import pandas as pd
from scipy.stats import t as student


def summarise(runs: pd.DataFrame, scores: Sequence[str]) -> dict[str, dict[str, str]]:
    """For each variant, its seeds and each score's mean ± standard deviation."""

    def cell(values: pd.Series) -> str:
        decimals = 3 if runs[values.name].abs().max() < 1.5 else 1
        spread = f" ± {values.std():.{decimals}f}" if len(values) > 1 else ""
        return f"{values.mean():.{decimals}f}{spread}"

    return {
        str(variant): {"seeds": str(len(group))}
        | {score.replace("_", " "): cell(group[score]) for score in scores if score in group}
        for variant, group in runs.groupby("variant", sort=False)
    }


def beyond_noise(runs: pd.DataFrame, score: str, baseline: str) -> dict[str, float]:
    """The variants whose mean differs from the baseline's by a two-sided t-test at 5%, and by what.

    The spread between seeds is pooled over all variants, so one with a single seed can be judged.
    """
    groups = runs.groupby("variant", sort=False)[score]
    means, counts = groups.mean(), groups.count()
    spread, freedom = _pooled_spread(runs, score)
    margins = student.ppf(0.975, freedom) * spread * (1 / counts + 1 / counts[baseline]) ** 0.5
    gaps = means - means[baseline]
    return {str(variant): float(gap) for variant, gap in gaps[gaps.abs() > margins].items()}


def smallest_detectable(runs: pd.DataFrame, score: str, baseline: str) -> float:
    """The true difference that this test finds four times in five, with the baseline's seeds."""
    spread, freedom = _pooled_spread(runs, score)
    seeds = (runs["variant"] == baseline).sum()
    return float(student.ppf([0.975, 0.8], freedom).sum() * spread * (2 / seeds) ** 0.5)


def _pooled_spread(runs: pd.DataFrame, score: str) -> tuple[float, int]:
    """The standard deviation between seeds, and its degrees of freedom."""
    groups = runs.groupby("variant")[score]
    freedom = int((groups.count() - 1).sum())
    return math.sqrt((groups.var() * (groups.count() - 1)).sum() / freedom), freedom


def verdicts(runs: pd.DataFrame, scores: Sequence[str], baseline: str) -> str:
    """`beyond_noise` in words, as a Markdown list."""
    lines = []
    for score in (score for score in scores if score in runs):
        found = beyond_noise(runs, score, baseline)
        named = "; ".join(f"*{variant}* ({gap:+.3g})" for variant, gap in found.items())
        least = smallest_detectable(runs, score, baseline)
        lines.append(f"- {score.replace('_', ' ')}: {named or 'none'} (detectable: {least:.2g})")
    return f"Differences from *{baseline}* that exceed the noise:\n\n" + "\n".join(lines)
