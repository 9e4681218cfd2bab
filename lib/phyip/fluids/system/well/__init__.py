"""Reading and writing data sets in The Well's format."""
