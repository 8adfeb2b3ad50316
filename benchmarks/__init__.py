"""The programs behind the figures in benchmarks/README.md."""
