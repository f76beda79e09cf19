"""What each chapter's sliders do to a picture."""

from dataclasses import replace
from functools import partial

from torch import Tensor

from n2d3_book import plots
from n2d3_book.page.explorer import PREVIEW_HEIGHT, Explorer, Slider
from n2d3_core.augment.camera import GAMMA
from n2d3_core.enhancement.config import choose_config
from n2d3_core.inference.pictures import disentangler, enhancer, translator
from n2d3_core.inference.predictor import Predictor
from n2d3_core.media.paths import AnyPath
from n2d3_core.physics.regions import disentangle_regions

_STRENGTH, _STOPS = Slider(1, 0, 1, 0.01), Slider(0, -5, 5, 0.1)


def explore_regions(photo: AnyPath) -> None:
    def predictor(sigma: float, noise_floor: float) -> Predictor:
        def predict(night: Tensor) -> Tensor:
            # σ is in the preview's pixels, so that the saved regions are the ones on show.
            scale = max(1, night.shape[2] / PREVIEW_HEIGHT)
            return disentangle_regions(night, noise_floor, sigma * scale)

        return replace(disentangler(), predict=predict)

    sliders = {"sigma": Slider(1, 0.5, 5, 0.1), "noise_floor": Slider(0.02, 0.002, 0.2, 0.002)}
    Explorer(predictor, photo, None, sliders, plots.with_region_legend).show()


def explore_translation(
    photo: AnyPath, model: AnyPath | None, device: str, output: AnyPath | None = None
) -> None:
    def predictor(stops: float, strength: float) -> Predictor:
        plain = translator(model, device, strength=strength)
        gain = 2 ** (stops / GAMMA)
        return replace(plain, predict=lambda night: plain.predict((gain * night).clamp(0, 1)))

    Explorer(predictor, photo, output, {"stops": _STOPS, "strength": _STRENGTH}).show()


def explore_enhancement(photo: AnyPath, preset: str, device: str, output: AnyPath | None) -> None:
    denoise = Slider(choose_config(preset, {}).denoise, 0, 4, 0.1)
    sliders = {"stops": _STOPS, "denoise": denoise, "strength": _STRENGTH}
    Explorer(partial(enhancer, preset, device), photo, output, sliders).show()
