"""What Google Drive, SharePoint and Box have in common: files by id, in folders that pass their permissions down."""
