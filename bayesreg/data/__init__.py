"""From a file, a frame or partitions to a table. It knows nothing of regression."""

from bayesreg.data.files import open_table, read_table
