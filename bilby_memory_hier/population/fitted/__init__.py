"""The joint answer from draws of a population that is already fitted."""
