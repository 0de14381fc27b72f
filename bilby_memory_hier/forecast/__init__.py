"""How many events a measurement of memory needs."""
