"""Memory in gwpopulation_pipe."""
