"""Questions and their answers: the one layer under pages, commands and notebooks."""
