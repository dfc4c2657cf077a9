"""The run log: its records, the writer, the reader and replay."""
