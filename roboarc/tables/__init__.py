"""Reads lists from CSV files, and writes lists and runs to them."""
