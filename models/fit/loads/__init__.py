"""One model across loads: latency, power and saturation at loads that were never measured."""
