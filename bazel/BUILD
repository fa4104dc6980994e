# Holds the .bzl files.
