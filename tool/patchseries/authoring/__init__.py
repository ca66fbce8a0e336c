"""Write patches in a vendor folder, with quilt's commands."""
