"""Optimization on Riemannian manifolds that escapes saddle points and classifies the result.

>>> import numpy as np, ridable
>>> A = np.diag([1.0, 2.0, 3.0])
>>> result = ridable.minimize(ridable.Sphere(3), lambda x: -x @ A @ x, lambda x: -2 * A @ x)
>>> result.status, round(result.cost, 9)
('minimum', -3.0)
"""

from ._commands import (
    catalogue,
    check,
    cmake_prefix,
    compare,
    landscape,
    load_plugin,
    minimize,
    solve,
    solve_least_squares,
)
from ._constraints import Jacobian
from ._core import InputError, Unsupported
from ._core import version as __version__
from ._least_squares import CauchyLoss, HuberLoss, LeastSquaresProblem, LeastSquaresResult, TukeyLoss
from ._manifolds import (
    ComplexEuclidean,
    ComplexGeneralizedGrassmann,
    ComplexGeneralizedStiefel,
    ComplexGrassmann,
    ComplexOblique,
    ComplexObliqueRows,
    ComplexSphere,
    ComplexStiefel,
    Euclidean,
    FixedRank,
    FixedRankPsd,
    GeneralizedGrassmann,
    GeneralizedStiefel,
    Grassmann,
    Hyperbolic,
    Manifold,
    Oblique,
    ObliqueRows,
    Positive,
    Power,
    Product,
    Simplex,
    SpecialEuclidean,
    SpecialOrthogonal,
    Sphere,
    Stiefel,
    SymmetricPositiveDefinite,
    Unitary,
    UnitModulus,
)
from ._problem import Problem
from ._results import Check, Comparison, Finding, Landscape, Progress, Report, Result
from ._spec import Spec

__all__ = [
    "CauchyLoss",
    "Check",
    "Comparison",
    "ComplexEuclidean",
    "ComplexGeneralizedGrassmann",
    "ComplexGeneralizedStiefel",
    "ComplexGrassmann",
    "ComplexOblique",
    "ComplexObliqueRows",
    "ComplexSphere",
    "ComplexStiefel",
    "Euclidean",
    "Finding",
    "FixedRank",
    "FixedRankPsd",
    "GeneralizedGrassmann",
    "GeneralizedStiefel",
    "Grassmann",
    "HuberLoss",
    "Hyperbolic",
    "InputError",
    "Jacobian",
    "Landscape",
    "LeastSquaresProblem",
    "LeastSquaresResult",
    "Manifold",
    "Oblique",
    "ObliqueRows",
    "Positive",
    "Power",
    "Problem",
    "Product",
    "Progress",
    "Report",
    "Result",
    "Simplex",
    "Spec",
    "SpecialEuclidean",
    "SpecialOrthogonal",
    "Sphere",
    "Stiefel",
    "SymmetricPositiveDefinite",
    "TukeyLoss",
    "UnitModulus",
    "Unitary",
    "Unsupported",
    "__version__",
    "catalogue",
    "check",
    "cmake_prefix",
    "compare",
    "landscape",
    "load_plugin",
    "minimize",
    "solve",
    "solve_least_squares",
]
