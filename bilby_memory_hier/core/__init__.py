"""Equations on arrays. Nothing here imports bilby, lal or gwpopulation."""
