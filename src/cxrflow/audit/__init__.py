"""Checks for leaks and shortcuts, and the gate that a model passes on its way to staging."""
