"""What outlives the process: one SQLite file with the history, and with what may be moving.

Only a host that has a store imports the modules that need SQLite.
"""
