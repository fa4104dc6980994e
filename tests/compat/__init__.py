"""Holds this tree to what earlier releases stored, and to the last one's protocol and client."""
