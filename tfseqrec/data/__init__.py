"""Reading logs and item tables, splitting and packing them."""
