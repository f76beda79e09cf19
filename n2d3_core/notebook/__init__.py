"""What a notebook needs: checked parameters, short errors, and figures that follow a run."""

import warnings

from n2d3_core.notebook.checked import parameters
from n2d3_core.notebook.kernel import link_runs, shorten_errors
from n2d3_core.notebook.runs import LiveFigures

__all__ = ["LiveFigures", "parameters"]

# The model hub looks for widgets that our text bars do not need.
warnings.filterwarnings("ignore", "IProgress not found")
shorten_errors()
link_runs()
