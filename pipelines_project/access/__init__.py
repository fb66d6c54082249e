"""Who a caller is, and why they may read what they may."""
