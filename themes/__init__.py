"""Palettes, glyph sets and style sheets."""
