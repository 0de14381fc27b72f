"""The prior that each event was sampled with, in the population's variables."""
