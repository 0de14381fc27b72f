"""Spherical harmonics, the flux that sources the memory, and precession's rotations."""
