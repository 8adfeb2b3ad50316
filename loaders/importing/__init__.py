"""From paths to stored runs: plan, convert, commit, report."""
