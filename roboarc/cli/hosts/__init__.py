"""How a verb gets its host: in this process, in a child, or over the network."""
