"""A TF Serving look-alike. It knows SavedModels and nothing of recommending."""
