"""To be deleted with experiments/prior_training.py: use `understanding.scoring.score_network`."""

from n2d3_core.understanding.scoring import score_network


def score_task(tester, data, enhancer=None, lights=None):  # noqa: ANN001, ANN201
    return score_network(tester[0], data, enhancer, *tester[1:], lights)
