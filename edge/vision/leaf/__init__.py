"""The species of a single leaf. See docs/leaves.md."""
