"""Copies of one picture, within a study and between a study and a registered model."""

from cxrflow.data.duplicates.matching import find_pictures

__all__ = ["find_pictures"]
