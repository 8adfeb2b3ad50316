"""Is a difference real, where does it lie, and what causes it?"""
