"""The robots that come with RoboArc. Each is a plugin on the public API, as yours would be."""
