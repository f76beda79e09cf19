"""Day-to-night augmentation. There are three ways to darken a picture:

- `dark_twins` and `scene_twins` keep its labels true, to train a classifier, segmenter or detector;
- `night_twins` borrow a real night's light, to train the translator;
- `synthetic_night` is fixed, to test on.

The twins share `camera` and `lamps`. They take float batches (B, 3, H, W) in [0, 1] on trust, as a
check would stop a GPU in every step. `checked` has them for any other tensor.
"""
