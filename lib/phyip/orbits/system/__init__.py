"""The orbits themselves: Kepler's solution, other force laws, populations and the real planets."""
