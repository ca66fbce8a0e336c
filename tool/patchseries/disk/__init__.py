"""Write files safely, and keep the cache."""
