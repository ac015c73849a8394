"""Readers of users' tables of scores and of readers' calls."""
