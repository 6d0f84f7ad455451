"""Measures reliability on the unconstrained CUTEst problems. The entry point is benchmarks/cutest/run."""
