"""Tables that users made themselves, in text, Parquet or a DataFrame. Start at `read`."""
