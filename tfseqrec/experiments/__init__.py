"""The experiments of Kerschbaumer (2018) and Christodoulou (2017), each one command."""
