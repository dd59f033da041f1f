"""What screens show: a run as a tree, a folder of traces, and the words for them."""
