"""The client of a tickgate gateway."""
