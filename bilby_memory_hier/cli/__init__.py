"""The commands: arguments in, one call, exit status out."""
