"""What tests and benchmarks both use: servers, a browser, stand-in machines and made-up logs."""
