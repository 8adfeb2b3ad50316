"""The jouletrace command. Verbs import what they need when they run, so --help is instant."""
