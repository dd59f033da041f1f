"""One widget per file. Each draws a part of the model and decides nothing."""
