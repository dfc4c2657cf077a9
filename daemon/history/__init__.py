"""The one history of a cell, told from the records of its run logs: for the command line, the page and the report."""
