"""Statistics that single pairs of points decide: diameters, separations and spanning trees."""
