"""Verifies GPU kernels, with no GPU."""
