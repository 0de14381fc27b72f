"""The paper's thresholds on events and injections, apart so that commands import them quickly."""

# Per year.
FAR_THRESHOLD = 1.0
# For injections that no search saw.
SNR_THRESHOLD = 10.0
# Solar masses, for the lighter body in the source frame.
MASS_CUT = 3.0
