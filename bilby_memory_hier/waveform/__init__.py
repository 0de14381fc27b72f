"""The memory waveform, in the frame of the likelihood's own polarisations."""
