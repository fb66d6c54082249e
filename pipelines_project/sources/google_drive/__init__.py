"""Google Drive: shared drives, folders and delegated My Drives, through a service account."""
