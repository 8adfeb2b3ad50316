"""From runs to points, fronts, best settings and the answer in words."""
