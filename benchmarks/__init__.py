"""Every figure in docs/figures.md. Run `python -m benchmarks DATA [PART...]` on an idle machine."""
