"""Loading results into the warehouse, and the pages that show them."""
