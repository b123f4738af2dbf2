"""The scoring graph, its signatures, and publishing it as a SavedModel."""
