"""Floor, contacts, flags and clean-up."""
