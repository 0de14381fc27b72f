"""File formats: read them, and add columns to them."""
