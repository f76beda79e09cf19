"""To be deleted with experiments/prior_training.py: use `understanding.scoring.score_network`."""


def Tester(network, progress=lambda items, label: items, bfloat16=False):  # noqa: ANN001, ANN201
    return network, progress, bfloat16
