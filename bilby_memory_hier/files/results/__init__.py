"""bilby results and PESummary files: read them, and add columns to them."""
