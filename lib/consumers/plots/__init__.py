"""The consumer study's figures. Each takes DataFrames and returns a Chart."""

from lib.consumers.plots.models import calibration as calibration
from lib.consumers.plots.models import comparison as comparison
from lib.consumers.plots.models import learning_curve as learning_curve
