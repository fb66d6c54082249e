"""The `files` source: a local folder, with its POSIX permissions."""
