"""Simple recommenders that a model has to beat."""
