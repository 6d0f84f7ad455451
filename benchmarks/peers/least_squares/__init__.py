"""The instances and the baseline runners of the sparse least-squares families."""
