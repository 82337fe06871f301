"""Designing rigs, and staging and rendering synthetic data."""
