"""What the notebooks need beside the method: checked parameters, sample photos and displays."""

import warnings

from n2d3_core.notebook.checked import parameters
from n2d3_core.notebook.displays import (
    load_picture,
    sample_path,
    say,
    show,
    show_source,
    show_table,
)
from n2d3_core.notebook.runs import LiveFigures, show_run
from n2d3_core.notebook.sliders import explore_regions, explore_translation
from n2d3_core.notebook.stored import (
    show_estimates,
    show_scores,
    show_seeds,
    show_stored,
    show_stored_scores,
    stored_table,
)
from n2d3_core.notebook.tasks import (
    show_class_iou,
    show_faces,
    show_masks,
    show_metrics,
    show_mistakes,
    show_precision,
)

__all__ = [
    "LiveFigures",
    "explore_regions",
    "explore_translation",
    "load_picture",
    "parameters",
    "sample_path",
    "say",
    "show",
    "show_class_iou",
    "show_estimates",
    "show_faces",
    "show_masks",
    "show_metrics",
    "show_mistakes",
    "show_precision",
    "show_run",
    "show_scores",
    "show_seeds",
    "show_source",
    "show_stored",
    "show_stored_scores",
    "show_table",
    "stored_table",
]

# The model hub looks for widgets that our text bars do not need.
warnings.filterwarnings("ignore", "IProgress not found")
