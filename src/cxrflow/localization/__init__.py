"""Boxes scored against readers: average precision, STAPLE and agreement."""
