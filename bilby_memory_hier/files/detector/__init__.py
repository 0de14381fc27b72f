"""A detector's data on disk: strain, PSDs and pickled interferometers."""
