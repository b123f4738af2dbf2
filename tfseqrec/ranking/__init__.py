"""Stage two: the network that reorders the tower's candidates."""
