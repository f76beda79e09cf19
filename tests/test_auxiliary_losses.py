import math

import pytest
import torch
from torch.nn import functional as F

from n2d3_core.physics.consistency import consistency_loss
from n2d3_core.understanding.losses.alignment import alignment_loss
from n2d3_core.understanding.losses.contrast import contrast_loss, semantic_region
from n2d3_core.understanding.losses.decoding import PriorDecoder, decoding_loss
from n2d3_core.understanding.tasks.classification import Classifier
from n2d3_core.understanding.tasks.segmentation import RefineNetSegmenter
from n2d3_core.understanding.teacher import Teacher


def test_consistency_trims_each_pictures_own_outliers_and_spares_the_day():
    errors = torch.arange(1.0, 11) * torch.tensor([[1.0], [-100]])
    dark, day = errors.requires_grad_(), torch.zeros(2, 10, requires_grad=True)
    assert consistency_loss(dark, day, 1.0) == (5.5 + 550) / 2
    assert consistency_loss(dark, day, 0.7) == (4 + 400) / 2
    consistency_loss(dark, day).backward()
    assert (dark.grad != 0).tolist() == [[True] * 9 + [False]] * 2
    assert day.grad is None


def test_the_decoder_reads_every_stage():
    stages = [torch.rand(1, 4, 16 >> n, 32 >> n, requires_grad=True) for n in range(4)]
    decoded, day = PriorDecoder([4] * 4)(stages), torch.rand(1, 6, 64, 128, requires_grad=True)
    decoding_loss(decoded, day).backward()
    assert decoded.shape == (1, 6, 32, 64)
    assert all(stage.grad.any() for stage in stages)
    assert day.grad is None
    assert decoding_loss(torch.ones(1, 6, 1, 1), torch.tensor([2.0, 6]).repeat(1, 6, 2, 1)) == 9


def test_the_region_is_the_two_fifths_most_like_the_anchor():
    similarity = torch.rand(1, 5, 5)
    similarity[0, 3] = torch.tensor([0.1, 0.8, 0.2, 1.0, 0.5])
    assert semantic_region(similarity, torch.tensor([3])).tolist() == [[0, 1, 0, 1, 0]]


def test_contrast_is_infonce_written_out():
    dark, day = F.normalize(torch.randn(2, 2, 6, 4), dim=-1)
    region = torch.tensor([[1, 0, 0, 1, 1, 0], [0, 0, 1, 0, 0, 0]]).bool()
    terms = []
    for picture, tile in region.nonzero():
        positive = math.exp(dark[picture, tile] @ day[picture, tile] / 0.082)
        outside = dark[picture, ~region[picture]]
        negatives = sum(math.exp(dark[picture, tile] @ other / 0.082) for other in outside)
        terms.append(-math.log(positive / (positive + negatives)))
    assert float(contrast_loss(dark, day, region)) == pytest.approx(sum(terms) / 4, rel=1e-4)
    assert contrast_loss(dark, day, torch.zeros_like(region)) == 0


def test_alignment_is_least_for_the_teachers_own_tokens():
    tokens, others = F.normalize(torch.randn(2, 1, 9, 4), dim=-1)
    similarity = tokens @ tokens.mT
    entropy = torch.distributions.Categorical(logits=similarity / 0.1).entropy().mean()
    torch.testing.assert_close(alignment_loss(tokens, similarity), entropy)
    assert alignment_loss(others, similarity) > entropy


def test_the_teachers_tokens_and_the_students_tiles_are_the_same_places():
    teacher = Teacher("vit_small_patch14_dinov2.lvd142m", 64, 128, tokens=32)
    picture = torch.full((1, 3, 64, 128), 0.8)
    picture[..., 80:] = torch.rand(3, 64, 48)
    noisy = teacher.tiles(picture)[0, :, 0] < 0.7
    assert noisy.view(teacher.grid).tolist() == [[False] * 5 + [True] * 3] * 4
    likeness = teacher(picture)[0, 14]
    assert likeness[noisy].mean() > likeness[~noisy].mean() + 0.15


def test_anchors_of_each_task():
    similarity = torch.eye(12).repeat(2, 1, 1)
    similarity[:, 2] += 0.5
    assert Classifier([4], 2).contrast_anchors(similarity, torch.zeros(2), (3, 4)).tolist() == [
        2,
        2,
    ]
    masks = torch.zeros(2, 6, 8).long()
    masks[0, 4:, 2:], masks[0, 0, 0] = 11, 5  # A person over tokens 9 to 11, and a bit of a pole.
    assert RefineNetSegmenter([4] * 4, 19, 4).contrast_anchors(
        similarity, masks, (3, 4)
    ).tolist() == [10, 2]


def test_a_wholly_ignored_mask_costs_nothing():
    assert (
        RefineNetSegmenter([4] * 4, 19, 4).loss(torch.rand(1, 19, 2, 2), torch.full((1, 8, 8), 255))
        == 0
    )
