"""From a radiograph's file to scores and maps.

The script in every registered model imports these two names from here.
"""

from cxrflow.data.radiograph import Radiograph
from cxrflow.serving.scorer import Scorer

__all__ = ["Radiograph", "Scorer"]
