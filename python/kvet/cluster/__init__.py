"""Runs kvet's lanes on Ray. src/cluster/ray_crew.cpp is the other end."""
