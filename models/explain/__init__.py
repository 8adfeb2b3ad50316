"""Why does one setting use less energy than another?"""
