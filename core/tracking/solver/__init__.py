"""Least-squares fits of bodies to rays."""
