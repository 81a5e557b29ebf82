"""What xarray says of a raster, by the conventions of CF and of rioxarray."""
