import itertools

import numpy as np
import pytest
import torch

from n2d3_core.media.tensors import unpack
from n2d3_core.physics.invariant import invariant
from n2d3_core.physics.regions import Region, disentangle_regions, illuminance_regions, three_means


@pytest.mark.parametrize("seed", range(8))
def test_three_means_finds_the_least_squares_optimum(seed):
    values = (np.random.default_rng(seed).random(200) ** 3 * 24).astype(int)

    def squared_error(low, middle):
        clusters = (
            values[values <= low],
            values[(values > low) & (values <= middle)],
            values[values > middle],
        )
        return sum(cluster.var() * cluster.size for cluster in clusters if cluster.size)

    best = min(squared_error(*cuts) for cuts in itertools.combinations(range(24), 2))
    low, middle = three_means(torch.tensor(np.bincount(values, minlength=24))[None])
    assert squared_error(int(low), int(middle)) == pytest.approx(best)


def test_illuminance_is_the_brightest_channel():
    pixels = torch.tensor([[0.1, 0.1, 0.1], [0.0, 0.0, 0.5], [0.5, 0.5, 0.5], [0.9, 0.0, 0.0]])
    assert illuminance_regions(pixels.T.reshape(1, 3, 1, 4)).flatten().tolist() == [0, 1, 1, 3]


def test_eq_11_as_printed(night):
    picture, _ = unpack(night)
    response, coarse = invariant(picture), illuminance_regions(picture)
    masked = torch.relu((response - response.mean()) / response.std()) * (coarse == Region.WELL_LIT)
    regions = disentangle_regions(picture)
    assert set(regions.unique().tolist()) == set(Region)
    assert (regions[masked > 1e-3] == Region.LIGHT_EFFECTS).all()
    assert torch.equal(regions[masked == 0], coarse[masked == 0])


def test_each_picture_of_a_batch_is_disentangled_alone(night):
    picture, _ = unpack(night)
    batch = torch.cat([picture, picture.flip(3) * 0.3, torch.rand_like(picture)])
    alone = torch.cat([disentangle_regions(one[None]) for one in batch])
    assert torch.equal(disentangle_regions(batch), alone)


@pytest.mark.parametrize(
    ("colour", "region"),
    [
        ((0, 0, 0), Region.DARKNESS),
        ((0.5, 0.3, 0.1), Region.WELL_LIT),
        ((1, 1, 1), Region.HIGH_LIGHT),
    ],
)
@pytest.mark.parametrize("size", [(1, 1), (33, 50)])
def test_a_flat_picture_is_one_region(colour, region, size):
    picture = torch.tensor(colour, dtype=torch.float32).view(1, 3, 1, 1).expand(1, 3, *size)
    assert (disentangle_regions(picture) == region).all()


def test_a_grey_picture_has_no_light_effects(night):
    regions = disentangle_regions(unpack(night.convert("L"))[0])
    assert regions.unique().tolist() == [Region.DARKNESS, Region.WELL_LIT, Region.HIGH_LIGHT]


def test_no_step_leaves_the_device():
    # The meta device holds no values, so any copy to the host would raise.
    assert disentangle_regions(torch.empty(2, 3, 8, 9, device="meta")).shape == (2, 8, 9)
