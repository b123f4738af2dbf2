"""A seeded, simulated second-hand clothes shop, for demos and for tests at any size."""
