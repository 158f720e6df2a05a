"""A package, so that another one named `tests` among those installed cannot take its place."""
