"""The meters that are read beside a recording: RAPL's other zones, hwmon, and commands."""
