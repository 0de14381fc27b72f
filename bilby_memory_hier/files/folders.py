"""The files that are taken from a folder. The fit must find all that the reweighter does."""

RESULT_SUFFIXES = (".h5", ".hdf5", ".json", ".json.gz")
# Not .txt, which in a folder of events is more often a note than a table.
EVENT_SUFFIXES = (*RESULT_SUFFIXES, ".dat", ".csv", ".tsv")
