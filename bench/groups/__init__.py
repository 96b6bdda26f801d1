"""One module for each group of benchmarks; `measure` runs it and prints its tables."""
