"""Can the place be recognised? SIFT matches between a result and the same place by day."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from n2d3_core.evaluation.engine import Mean, Translated
from n2d3_core.media.pictures import read_picture, resize_picture, to_eight_bits

_RATIO = 0.8
_TOLERANCE = 5.0


def sift_matches(first: np.ndarray, second: np.ndarray) -> int:
    """Matches that pass the ratio test and then agree on one homography, by RANSAC."""
    (points, descriptors), (other_points, others) = (
        cv2.SIFT.create().detectAndCompute(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), None)
        for picture in (first, second)
    )
    if min(len(points), len(other_points)) < 4:
        return 0
    nearest = sorted(cv2.BFMatcher().knnMatch(descriptors, others, k=2), key=_worst_first)
    # One match for each place: a homography that shrinks all to a point would accept repeats.
    matches = {
        other_points[best.trainIdx].pt: points[best.queryIdx].pt
        for best, runner_up in nearest
        if best.distance < _RATIO * runner_up.distance
    }
    if len(matches) < 4:
        return 0
    ends = np.array(list(matches.values())), np.array(list(matches))
    homography, inliers = cv2.findHomography(*ends, cv2.RANSAC, _TOLERANCE)
    return 0 if homography is None else int(inliers.sum())


def _worst_first(candidates: Sequence[cv2.DMatch]) -> float:
    return -candidates[0].distance


def sift(same_place: Mapping[Path, Path]) -> Mean[Translated]:
    read_day = lru_cache(maxsize=1)(read_picture)  # The methods' results for a night come together.

    def matches(seen: Translated) -> int | None:
        if seen.path not in same_place:
            return None
        day = to_eight_bits(read_day(same_place[seen.path]))
        return sift_matches(seen.result, resize_picture(day, *seen.result.shape[:2]))

    protocol = (
        f"mean of {{count}} same-place pairs at the night's size, ratio test {_RATIO}, "
        f"RANSAC inliers of a homography within {_TOLERANCE:g} px"
    )
    return Mean("sift", matches, protocol)
