"""What a notebook that trains needs: checked parameters, and figures that follow the run."""

import warnings

from n2d3_core.notebook.checked import parameters
from n2d3_core.notebook.runs import LiveFigures

__all__ = ["LiveFigures", "parameters"]

# The model hub looks for widgets that our text bars do not need.
warnings.filterwarnings("ignore", "IProgress not found")
