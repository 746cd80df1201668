"""Speed, measured beside other packages."""
