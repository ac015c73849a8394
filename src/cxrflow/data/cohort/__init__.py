"""Who is in the study: cohort rules, the question, the split and phases."""
