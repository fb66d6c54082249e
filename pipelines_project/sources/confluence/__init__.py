"""Confluence Cloud and Data Center: the pages, blog posts and attachments of a site's spaces."""
