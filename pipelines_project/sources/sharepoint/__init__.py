"""SharePoint: the document libraries of one site, through Microsoft Graph."""
