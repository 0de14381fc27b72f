"""The joint fit of the memory and the astrophysical population."""
