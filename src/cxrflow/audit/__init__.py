"""Audits for leaks and shortcuts (listed in `audits.py`), and the gate that promotes a model."""
