"""A web site, found through its sitemaps, its links or both."""
