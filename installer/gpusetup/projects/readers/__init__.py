"""One reader for each kind of evidence. None runs a project's code, or uses the network."""
