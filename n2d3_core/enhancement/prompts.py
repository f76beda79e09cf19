"""500 prompts for normal light and 500 for low light. They name no objects.

They are model-written: each puts one of 50 phrases into one of 10 sentences.
"""

_SENTENCES = (
    "a photo taken in {}",
    "a scene in {}",
    "an image captured under {}",
    "a view lit only by {}",
    "everything is bathed in {}",
    "a snapshot made in {}",
    "the lighting here is {}",
    "a frame filled with {}",
    "surroundings seen in {}",
    "an exposure made with {}",
)
_NORMAL_LIGHT = """
bright daylight, full midday light, clear morning light, warm afternoon light, direct sunshine,
soft overcast daylight, even diffuse light, crisp winter daylight, strong summer light,
gentle spring sunshine, mellow autumn daylight, neutral white light, abundant natural light,
balanced illumination, generous ambient light, brilliant noon glare, hazy daytime brightness,
open shade on a fine day, dappled sunshine, cool northern daylight, golden morning brightness,
clean and bright light, ample indoor lighting, well spread overhead light, shadowless brightness,
high key lighting, vivid daytime light, plain everyday light, steady white illumination,
fresh light after dawn, broad daylight, radiant sunshine, pale but plentiful light,
light that shows every detail, true to life colour and light, bright bounced light,
sharp sunlight with short shadows, a luminous daytime glow, airy and bright light,
uniform brightness, strong frontal light, bright side light, a cloudless day's light,
silvery daytime light, comfortable working light, well judged exposure, light with open shadows,
late morning sunshine, early afternoon brightness, dazzling clear light
"""
_LOW_LIGHT = """
near total darkness, deep night, dim evening light, the last light of dusk, faint moonlight,
weak starlight, a feeble orange glow, heavy gloom, murky half light, pitch black surroundings,
scarce ambient light, severe underexposure, a dull blue twilight, grainy darkness,
patchy artificial light at night, small pools of light in the dark, harsh glare against blackness,
a distant glimmer, low key lighting, thick shadow, the dark before dawn, a moonless night,
a flickering dim glow, weak indoor lighting, barely any light, light that hides all detail,
muddy colours and little light, noisy low light, a faint green tinge in the dark,
scattered night glare, a foggy night's glow, wet reflections in the dark, fading light,
an unlit interior's gloom, midnight blackness, a narrow beam in darkness, dark backlighting,
crushed shadows, a dim red glow, cold and sparse light, uneven night illumination,
a sickly yellow dimness, sombre late evening light, stormy darkness, one weak source of light,
halos and flare at night, dusky shade, inky darkness, a trace of light, poor visibility after dark
"""


def _pool(phrases: str) -> tuple[str, ...]:
    return tuple(
        line.format(phrase.strip()) for line in _SENTENCES for phrase in phrases.split(",")
    )


NORMAL_LIGHT, LOW_LIGHT = _pool(_NORMAL_LIGHT), _pool(_LOW_LIGHT)
