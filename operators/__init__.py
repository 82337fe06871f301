"""Operators: each reads settings, calls addon or core, and reports."""
