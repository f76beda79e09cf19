"""Day-to-night augmentation. There are four ways to darken a picture:

- `nightfall` is `darken` and `RandomNight`, to train a model of your own;
- `dark_twins` and `scene_twins` keep its labels true, to train a classifier, segmenter or detector;
- `night_twins` and `night_pairs` borrow a real night's light, to train the translator;
- `synthetic_night` is fixed, to test on.

The twins share `camera` and `lamps`, and take a batch or one picture.
"""
