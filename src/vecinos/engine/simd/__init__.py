"""Explicit SIMD for Numba kernels, and how those kernels are compiled and cached.

compiler         the decorators `kernel`, `subroutine` and `inlined`, and the argument types
scalars          pointers and bit operations
lanes            float64 vectors: one column of a panel of points
tiles            int16 and int32 vectors: a few queries against a panel of points
layout           arrays laid out for those vectors
vector           the Numba type behind lanes and tiles, and how operations are defined on it
numba_internals  everything that depends on private parts of Numba
"""
