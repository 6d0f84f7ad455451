"""Seeded cases checked with NumPy and SciPy. `run_case(family, case_index)` reproduces one."""

import zlib
from dataclasses import dataclass

from . import built_in, certified, data_fitting, penalized, termination, user_costs
from .case_generator import CaseGenerator

FAMILIES = user_costs.FAMILIES | data_fitting.FAMILIES | built_in.FAMILIES | certified.FAMILIES | termination.FAMILIES
FAMILIES |= penalized.FAMILIES
# Overrides the default seed, the CRC-32 of the family name. Regression cases depend on the value.
PINNED_SEEDS = {"convex_quadratic": 0xD79AAECB}


@dataclass
class CaseResult:
    status: str
    is_inconclusive: bool
    is_unverified: bool
    is_solver_suitable: bool
    violation: str | None
    description: str


def run_case(family, case_index):
    family_seed = PINNED_SEEDS.get(family, zlib.crc32(family.encode()))
    gen = CaseGenerator(zlib.crc32(f" {case_index}".encode(), family_seed))
    case = FAMILIES[family](gen)
    result, violation = case.result, None
    try:
        case.check_result()
    except AssertionError as error:
        violation = str(error) or "result.cost or result.output is inconsistent with result.point"
    # gd and sgd are only required to report a saddle point, not to escape it.
    is_expected_saddle = result.status == "saddle" and result.solver.split(":")[0] in ("gd", "sgd")
    description = f"{family} {case_index} {gen.parameters}: {result.status}, {result.message}"
    is_inconclusive = not (result.succeeded or is_expected_saddle)
    # With verify=False, `stationary` is the expected status.
    is_unverified = is_inconclusive or (result.status == "stationary" and gen.parameters.get("verify", True))
    return CaseResult(result.status, is_inconclusive, is_unverified, case.is_solver_suitable, violation, description)
