"""The agent that records traces and sweeps knobs. It never imports the dashboard."""
