"""A study's files and history, and what its stages and commands share."""
