"""Recipes that build the built-in model and reproduce the published figures."""
