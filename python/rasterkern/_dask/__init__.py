"""The operations as Dask graphs, in which no task holds a whole raster."""
