"""Pictures, model files, pretrained weights, and where they are kept."""

import os

MAX_PIXELS = 120_000_000
TOO_LARGE = f"it has over {MAX_PIXELS:,} pixels"

# OpenCV reads this once, on import, and then refuses larger pictures from their headers.
os.environ.setdefault("OPENCV_IO_MAX_IMAGE_PIXELS", str(MAX_PIXELS))
