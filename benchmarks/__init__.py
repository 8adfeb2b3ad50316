"""The programs behind the figures in docs/performance.md."""
