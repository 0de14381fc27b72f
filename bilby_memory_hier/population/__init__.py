"""From reweighted events to a posterior on the population of memory amplitudes."""
