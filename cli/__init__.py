"""The command line, over the same calls as the operators."""
