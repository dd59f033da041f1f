"""What all layers share: time, tasks, files and the network."""
