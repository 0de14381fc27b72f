"""The public catalogs: their records, their events, and the downloads that those need."""
