"""The benchmarks: `./dev bench`. docs/benchmarks.md gives the method."""
