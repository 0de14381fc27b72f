"""The population's variables, under gwpopulation's names. ``mass_1`` is in the source frame."""

SOURCE_COLUMNS = ("mass_1", "mass_ratio", "redshift", "a_1", "a_2", "cos_tilt_1", "cos_tilt_2")
