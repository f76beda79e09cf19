import numpy as np
import pytest
import sympy
import torch
from scipy import ndimage

from n2d3_book import kubelka_munk as km
from n2d3_core.physics.colour_model import gaussian_derivatives, spectral_derivatives
from n2d3_core.physics.invariant import invariant, invariant_components


def test_reflectivity_is_eq_2():
    # k/s = 0.25 gives a = 1.25 and R = 1.25 - 0.75. No absorption reflects everything.
    assert km.reflectivity(torch.tensor([1.0, 0.0]), 4.0).tolist() == [0.5, 1.0]


def test_reflectivity_inverts_the_kubelka_munk_function():
    ratio = torch.logspace(-2, 4, 20)
    reflected = km.reflectivity(ratio, 1.0)
    torch.testing.assert_close((1 - reflected) ** 2 / (2 * reflected), ratio, rtol=1e-4, atol=0)


@pytest.mark.parametrize(("fresnel", "expected"), [(0.0, 0.8), (1.0, 2.0), (0.5, 1.2)])
def test_eq_1_and_the_two_cases_of_eq_4(fresnel, expected):
    light = km.reflected_spectrum(torch.tensor(2.0), torch.tensor(0.4), fresnel)
    assert float(light) == pytest.approx(expected)


def test_black_body_peaks_where_wien_says():
    peak = km.WAVELENGTHS[km.black_body(5000.0).argmax()]
    assert float(peak) == pytest.approx(2.898e6 / 5000, abs=2.5)


def test_a_flat_spectrum_is_photographed_grey():
    picture = km.photograph(torch.full((2, 4, len(km.WAVELENGTHS)), 0.3))
    torch.testing.assert_close(picture, torch.full((1, 3, 2, 4), 0.3))


def test_eq_9_by_hand():
    spectral = spectral_derivatives(torch.tensor([1.0, 0.5, 0.2]).view(1, 3, 1, 1))
    assert spectral.flatten().tolist() == pytest.approx([0.429, 0.25, 0.074], abs=1e-6)


@pytest.mark.parametrize("sigma", [1.0, 2.0])
def test_eq_10_matches_scipy(sigma):
    maps = torch.rand(1, 1, 20, 30, dtype=torch.float64)
    for ours, order in zip(
        gaussian_derivatives(maps, sigma), [(0, 0), (0, 1), (1, 0)], strict=True
    ):
        theirs = ndimage.gaussian_filter(maps[0, 0], sigma, order, mode="nearest", truncate=3)
        # SciPy does not rescale its truncated derivative kernel, which loses up to 1.3%.
        np.testing.assert_allclose(ours[0, 0], theirs, rtol=0.015, atol=1e-12)


def test_a_ramp_has_its_own_slope():
    ramp = 2 * torch.arange(12.0) - 3 * torch.arange(10.0)[:, None]
    _, along_x, along_y = (
        maps[0, 0, 3:-3, 3:-3] for maps in gaussian_derivatives(ramp[None, None], 1)
    )
    torch.testing.assert_close(along_x, torch.full_like(along_x, 2))
    torch.testing.assert_close(along_y, torch.full_like(along_y, -3))


WAVELENGTH, X = sympy.symbols("l x")
LIGHT = 2 + sympy.sin(WAVELENGTH * X) + WAVELENGTH**2 * X / 3


def at_a_point(expression):
    return float(expression.subs({WAVELENGTH: 0.7, X: 1.3}))


def eq_8(spectrum):
    spectral = [spectrum.diff(WAVELENGTH, order) for order in range(3)]
    values = torch.tensor([[at_a_point(term) for term in spectral]], dtype=torch.float64)
    slopes = torch.tensor([[at_a_point(term.diff(X)) for term in spectral]], dtype=torch.float64)
    return [float(component) for component in invariant_components(values, slopes)]


def test_eq_8_is_eq_5_as_sympy_differentiates_it():
    expected = [at_a_point(sympy.log(LIGHT).diff(WAVELENGTH, order, X)) for order in (1, 2)]
    assert eq_8(LIGHT) == pytest.approx(expected, rel=1e-12)


def test_eq_20_a_separable_material_drops_out_and_another_does_not():
    assert eq_8(LIGHT * sympy.cos(WAVELENGTH) * (1 + X**2)) == pytest.approx(eq_8(LIGHT), rel=1e-12)
    assert eq_8(LIGHT * (1 + WAVELENGTH * X**2)) != pytest.approx(eq_8(LIGHT), rel=0.01)


def simulated_invariant(kelvin, material):
    picture = km.photograph(km.reflected_spectrum(km.black_body(kelvin), material, 0.0))
    return invariant(picture, noise_floor=0)[0, 4:-4, 4:-4]


PAINT = km.reflectivity(2 * km.band(480, 60), 1.0)
WARM_TO_COLD = torch.linspace(2500, 7000, 48).expand(48, 48)


def test_n_ignores_any_texture_under_light_of_one_colour():
    textured = km.material_reflectivity(PAINT, 0.1 + torch.rand(48, 48))
    assert simulated_invariant(3000.0, textured).max() < 1e-5


def test_n_of_coloured_light_is_the_same_on_plain_and_striped_material():
    stripes = (0.1 + torch.rand(48, 1)).expand(48, 48)
    plain, striped = (
        simulated_invariant(WARM_TO_COLD, km.material_reflectivity(PAINT, distribution))
        for distribution in (torch.ones(48, 48), stripes)
    )
    assert plain.min() > 1e-3
    torch.testing.assert_close(striped, plain, rtol=1e-3, atol=1e-6)


def test_eq_7_treats_both_axes_alike():
    picture = torch.rand(1, 3, 12, 17)
    torch.testing.assert_close(invariant(picture.mT).mT, invariant(picture))


def test_eq_7_is_the_length_of_both_orders():
    # E is 1 and Eλ, Eλλ are ramps through 0, so at the centre Nλx = 0.03 and Nλλx = 0.04.
    x = torch.arange(-4.0, 5.0).expand(9, 9)
    spectral = torch.stack([torch.ones(9, 9), 0.03 * x, 0.04 * x])
    matrix = spectral_derivatives(torch.eye(3).view(1, 3, 3, 1))[0, :, :, 0]
    picture = torch.einsum("ce,ehw->chw", matrix.inverse(), spectral)[None]
    assert float(invariant(picture, noise_floor=0)[0, 4, 4]) == pytest.approx(0.05, abs=1e-5)


def test_the_noise_floor_leaves_n_at_zero_on_grey_pictures():
    assert invariant(torch.rand(1, 1, 20, 20).expand(-1, 3, -1, -1) ** 4).max() < 1e-5
