"""The book builder. It needs the `book` extra."""
