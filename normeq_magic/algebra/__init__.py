"""Numerical kernels: arrays only, no names."""
