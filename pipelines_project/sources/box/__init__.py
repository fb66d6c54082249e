"""Box: the files and Box Notes below one folder, and the enterprise's users and groups."""
