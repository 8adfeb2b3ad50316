"""Power policies on the live machine. Their decisions come from models/policies."""
