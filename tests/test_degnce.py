import math

import numpy as np
import ot
import pytest
import torch
from torch.nn import functional as F

from n2d3_core.translation import transport
from n2d3_core.translation.degnce import (
    ProjectionHead,
    degnce_loss,
    negative_mask,
    sample_patches,
    weighted_nce,
)
from n2d3_core.translation.losses.adversarial import discriminator_loss, generator_loss

SIZES = [40, 2, 1, 9]
REGIONS = torch.arange(4).repeat_interleave(torch.tensor(SIZES))[None]


def unit_vectors(count, width=6):
    return F.normalize(torch.randn(1, count, width), dim=-1)


@pytest.fixture
def cosines():
    return unit_vectors(sum(SIZES)) @ unit_vectors(sum(SIZES)).mT


def blocks(matrix):
    masks = [REGIONS[0] == region for region, size in enumerate(SIZES) if size > 1]
    return [matrix[0][mask][:, mask].double().numpy() for mask in masks]


@pytest.mark.parametrize(("epsilon", "iterations"), [(1.0, 10), (0.1, 2000)])
def test_transport_weights_match_pot(cosines, epsilon, iterations):
    weights = transport.transport_log_weights(
        cosines, negative_mask(REGIONS), epsilon, iterations
    ).exp()
    for ours, similar in zip(blocks(weights), blocks(cosines), strict=True):
        ones = np.ones(len(ours))
        cost = 1e6 * np.eye(len(ours)) - similar
        plan = ot.sinkhorn(ones, ones, cost, epsilon, method="sinkhorn_log", numItermax=5000)
        np.testing.assert_allclose(ours, plan * (len(ours) - 1), atol=2e-3)


def test_the_default_iterations_meet_the_marginals(cosines):
    negatives = negative_mask(REGIONS)
    weights = transport.transport_log_weights(cosines, negatives).exp()
    assert (weights[~negatives] == 0).all()
    for axis in (1, 2):
        torch.testing.assert_close(
            weights.sum(axis), negatives.sum(axis).float(), rtol=1e-4, atol=0
        )


def test_a_sharp_kernel_does_not_underflow(cosines):
    weights = transport.transport_log_weights(cosines, negative_mask(REGIONS), epsilon=1e-3).exp()
    torch.testing.assert_close(weights.sum(2), negative_mask(REGIONS).sum(2).float())


def test_literal_eq_14_matches_pots_exact_solver(cosines):
    weights = transport.literal_log_weights(cosines, negative_mask(REGIONS), 0.5).exp()
    for ours, similar in zip(blocks(weights), blocks(cosines), strict=True):
        ones = np.ones(len(ours))
        np.testing.assert_allclose(
            ours, ot.emd(ones, ones, np.exp(similar / 0.5) + 1e6 * np.eye(len(ours)))
        )


def test_without_regions_and_weights_it_is_patchnce(rng):
    shapes = [(2, 5, 4, 6), (2, 7, 2, 3)]
    results = [torch.randn(shape, requires_grad=True) for shape in shapes]
    sources = [torch.randn(shape) for shape in shapes]
    heads = [ProjectionHead(shape[1]) for shape in shapes]

    # With more patches than cells every cell is drawn, so the reference needs no sampling.
    expected = 0
    for result, source, head in zip(results, sources, heads, strict=True):
        terms = []
        for picture in range(2):
            queries = F.normalize(head(result[picture].flatten(1).T))
            keys = F.normalize(head(source[picture].flatten(1).T)).detach()
            for index, query in enumerate(queries):
                scores = torch.exp(keys @ query / 0.07)
                terms.append(-torch.log(scores[index] / scores.sum()))
        expected = expected + torch.stack(terms).mean()

    loss = degnce_loss(results, sources, heads, torch.zeros(2, 8, 12), rng, reweighting="none")
    torch.testing.assert_close(loss, expected)
    inputs = [*results, heads[0][0].weight]
    torch.testing.assert_close(
        torch.autograd.grad(loss, inputs), torch.autograd.grad(expected, inputs)
    )


def test_eq_13_by_hand():
    # Two orthogonal patches share a region; the third is alone, and adds nothing.
    vectors = torch.tensor([[[1.0, 0.0], [0.0, 1.0], [1.0, 0.0]]])
    loss = weighted_nce(vectors, vectors, torch.tensor([[0, 0, 3]]), temperature=1.0)
    assert float(loss) == pytest.approx(2 / 3 * math.log(1 + math.exp(-1)))


def test_eq_13_uses_the_plan_as_a_constant():
    anchors, keys = unit_vectors(sum(SIZES)).requires_grad_(), unit_vectors(sum(SIZES))
    cosines = anchors @ keys.mT
    weights = transport.transport_log_weights(cosines.detach(), negative_mask(REGIONS)).exp()
    scores = torch.exp(cosines / 0.07)
    positive = scores.diagonal(dim1=1, dim2=2)
    expected = -torch.log(positive / (positive + (weights * scores).sum(2))).mean()
    loss = weighted_nce(anchors, keys, REGIONS)
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(*(torch.autograd.grad(value, anchors) for value in (loss, expected)))


@pytest.mark.parametrize("reweighting", ["transport", "none", "literal"])
def test_patches_alone_in_their_regions_give_no_loss_and_no_gradient(reweighting):
    anchors = unit_vectors(4).requires_grad_()
    loss = weighted_nce(anchors, unit_vectors(4), torch.arange(4)[None], reweighting)
    loss.backward()
    assert loss == 0
    assert (anchors.grad == 0).all()


def test_patches_are_distinct_aligned_and_in_proportion_to_area(rng):
    on_grid = torch.multinomial(torch.tensor([0.6, 0.3, 0.07, 0.03]), 2 * 600, True).view(2, 20, 30)
    regions = on_grid.repeat_interleave(4, 1).repeat_interleave(4, 2)
    positions, drawn = sample_patches(regions, (20, 30), 100, rng)
    for cells, chosen, labels in zip(on_grid.flatten(1), positions, drawn, strict=True):
        assert len(chosen.unique()) == 100
        assert torch.equal(cells[chosen], labels)
        assert (labels.bincount(minlength=4) - cells.bincount() / 6).abs().max() < 1


def test_every_cell_is_equally_likely(rng):
    regions = torch.tensor([[0, 0, 0, 0, 0, 2, 3]]).expand(4000, 1, 7)
    positions, _ = sample_patches(regions, (1, 7), 3, rng)
    assert (positions.flatten().bincount() / 4000).tolist() == pytest.approx([3 / 7] * 7, abs=0.03)


def test_eq_16_by_hand():
    real, fake = [torch.tensor([1.0, 0.0])], [torch.tensor([0.5, -0.5])]
    assert float(generator_loss(fake)) == (0.25 + 2.25) / 2
    assert float(discriminator_loss(real, fake)) == 0.5 + 0.25


@pytest.mark.parametrize("reweighting", ["transport", "none", "literal"])
def test_broken_features_show_in_the_loss(reweighting):
    anchors = torch.full((1, sum(SIZES), 6), torch.nan)
    assert weighted_nce(anchors, unit_vectors(sum(SIZES)), REGIONS, reweighting).isnan()


@pytest.mark.parametrize("seed", range(10))
def test_any_plan_meets_its_marginals(seed):
    rng = torch.Generator().manual_seed(seed)
    count, dimensions = torch.randint(2, 200, (2,), generator=rng).tolist()
    anchors, keys = F.normalize(torch.randn(2, 1, count, dimensions, generator=rng), dim=-1)
    negatives = negative_mask(torch.randint(4, (1, count), generator=rng))
    weights = transport.transport_log_weights(anchors @ keys.mT, negatives).exp()
    for axis in (1, 2):
        torch.testing.assert_close(
            weights.sum(axis), negatives.sum(axis).float(), rtol=0.01, atol=0
        )
