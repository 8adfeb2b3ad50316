"""A server and a client in two network namespaces, for trying the collector on one machine."""
