"""Explicit SIMD for Numba kernels, and how those kernels are compiled and cached."""
