"""A study's history on disk and in MLflow, and the gate that adds to it."""
