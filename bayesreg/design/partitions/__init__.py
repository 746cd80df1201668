"""Tables too tall for memory, read a partition at a time on Dask."""
