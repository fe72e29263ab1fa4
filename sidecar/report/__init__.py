"""The report: counts of what notes did, the file in which they travel, and the page that shows them."""
