"""A model server with TF Serving's protocol. It knows SavedModels and nothing of recommending."""
