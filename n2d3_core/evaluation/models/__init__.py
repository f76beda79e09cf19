"""Other people's detectors, classifiers and segmenters, behind one interface: `Model`."""
