"""Stage one: the tower that finds candidates in the whole catalogue."""
