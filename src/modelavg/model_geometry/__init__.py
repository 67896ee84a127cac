"""The geometry of a list of models (Clarke 2003): distances, density, bracketing and a map."""

from modelavg.model_geometry.bracketing import Bracketing
from modelavg.model_geometry.model_list import Geometry, geometry
from modelavg.model_geometry.representatives import Representatives

__all__ = ["Bracketing", "Geometry", "Representatives", "geometry"]
