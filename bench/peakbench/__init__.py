"""Benchmarks peak against other tuners; see bench/README.md."""
