"""Runs a reference in a wider type, with noise where a kernel would round.

src/tolerance/ sets the noise and judges the results. This package knows PyTorch's operators.
"""
