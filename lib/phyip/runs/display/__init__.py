"""What a chapter shows: figures, tables and claim cards."""
