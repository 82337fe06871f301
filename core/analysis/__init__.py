"""Metrics against truth, diagnosis of failures, and reports."""
