"""Turns two callables and example inputs into a problem and a solution that the workers can run."""
