"""From the kernel to the store: BPF, spool files, and their encoding."""
