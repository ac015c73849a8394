"""From files and sheets to a split cohort and a store of pixels."""
