"""Day-to-night augmentation: a camera model, and synthetic low light."""
