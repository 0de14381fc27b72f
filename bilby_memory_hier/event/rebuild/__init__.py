"""From a result file to the likelihood that made it."""
