"""What a chapter shows: sample photos, figures with credits, source code and tables."""

from n2d3_book.page.displays import (
    are_samples,
    load_picture,
    sample_path,
    say,
    show,
    show_run,
    show_source,
    show_table,
)
from n2d3_book.page.own import own_pictures, show_results
from n2d3_book.page.sliders import explore_enhancement, explore_regions, explore_translation
from n2d3_book.page.stored import (
    show_estimates,
    show_scores,
    show_seeds,
    show_stored,
    show_stored_scores,
    stored_table,
)
from n2d3_book.page.tasks import (
    show_class_iou,
    show_faces,
    show_masks,
    show_metrics,
    show_mistakes,
    show_precision,
)
from n2d3_core import notebook  # noqa: F401  Its short errors are for every chapter.

__all__ = [
    "are_samples",
    "explore_enhancement",
    "explore_regions",
    "explore_translation",
    "load_picture",
    "own_pictures",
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
    "show_results",
    "show_run",
    "show_scores",
    "show_seeds",
    "show_source",
    "show_stored",
    "show_stored_scores",
    "show_table",
    "stored_table",
]
