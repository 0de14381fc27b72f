"""From a likelihood and its samples to the memory columns and their record."""
