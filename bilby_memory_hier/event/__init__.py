"""One analysis: find its data, rebuild and prove its likelihood, add the memory."""
