"""The researcher's view of a take: truth, findings, overlays and second solutions."""
