"""Records, documents, access and the lifecycle, as pure values and functions. Start with `lifecycle`."""
