"""Figures with intervals whose sampling unit is the patient. Needs no torch."""
