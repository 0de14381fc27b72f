"""Fit the memory amplitude across reweighted events: python fit_catalog.py events/*.h5"""

import sys

from bilby_memory_hier import fit_memory, load_posteriors

posteriors = load_posteriors(sys.argv[1:])
for event in posteriors:
    print(f"{event.attrs['name']}: {len(event)} samples")

fit = fit_memory(posteriors)
print(fit)
print(f"ln Bayes factor against no memory: {fit.log_bayes_factor:.2f}")
