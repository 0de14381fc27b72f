"""The found injections that measure selection effects."""
