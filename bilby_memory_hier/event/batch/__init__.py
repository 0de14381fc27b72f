"""Many files and labels: what is left to do, Mixed labels, and HTCondor."""
