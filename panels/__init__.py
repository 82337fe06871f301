"""Panels and menus: drawing only."""
