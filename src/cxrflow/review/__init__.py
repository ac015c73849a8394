"""Improving a model: its mistakes, the labels in doubt, and one version against another."""
