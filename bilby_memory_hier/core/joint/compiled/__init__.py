"""The Numba kernel. Nothing outside this folder imports numba or llvmlite."""
