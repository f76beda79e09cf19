"""Ours: the one curve that undoes an underexposure. It treats each pixel alone."""

import torch
from torch import Tensor

PARAMETERS = 12
BLACK_LEVELS = slice(4, 7)
_GAMMA = 2.4


def apply_curve(pictures: Tensor, curve: Tensor) -> Tensor:
    """`curve` is (B, 12, 1, 1), and changes nothing where it is all zero.

    It holds the stops of exposure; for each colour, further stops and a black level; the toe; how
    far highlights roll off, and how far they keep their hue; the contrast; and the saturation.
    """
    stops, tint, black, rest = curve.split((1, 3, 3, 5), 1)
    toe, shoulder, hue, contrast, saturation = rest.split(1, 1)
    toe = 0.08 * toe.exp()
    floor, white = toe**_GAMMA, (1 + toe) ** _GAMMA
    light = _power(pictures.clamp(min=-0.5 * toe) + toe, _GAMMA) - floor
    added = black.addcmul(torch.exp2(stops + tint) - 1 - black, light)
    pressed = added.lerp(added.amax(1, keepdim=True), torch.sigmoid(hue - 2)).clamp(min=0)
    raised = (light + added).clamp(min=0) / (pressed * (torch.sigmoid(shoulder + 1) / white) + 1)
    shown = (_power(raised + floor, 1 / _GAMMA) - toe).clamp(max=1)
    shown = shown.addcmul(
        shown.addcmul(shown, shown, value=-1), (shown - 0.5) * (2 * contrast.tanh())
    )
    return shown.lerp(shown.mean(1, keepdim=True), -saturation)


def with_more_stops(curve: Tensor, stops: float | Tensor) -> Tensor:
    """The black level comes after the gain, and so grows with it."""
    gain, tint, black, rest = curve.split((1, 3, 3, 5), 1)
    return torch.cat([gain + stops, tint, black * 2**stops, rest], 1)


def with_less_black(curve: Tensor, share: Tensor) -> Tensor:
    """Without this share of what it adds to black."""
    gains, black, rest = curve.split((4, 3, 5), 1)
    return torch.cat([gains, black - share * black.clamp(min=0), rest], 1)


def _power(values: Tensor, exponent: float) -> Tensor:
    """Several times as fast as `pow`."""
    return (exponent * values.log()).exp_()
