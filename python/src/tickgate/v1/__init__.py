"""Stubs generated from proto/tickgate/v1 by python/generate_stubs.py."""
