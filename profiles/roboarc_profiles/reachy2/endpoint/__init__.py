"""A gRPC endpoint that the unmodified reachy2-sdk takes for a Reachy 2, over a MuJoCo scene."""
