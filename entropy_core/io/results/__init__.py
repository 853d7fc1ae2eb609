"""Results as JSON files, with the tables that accompany them."""
