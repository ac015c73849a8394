"""Figures. Nothing is imported here, so that editing one reruns only the report stage."""
