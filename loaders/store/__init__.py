"""The Parquet store; docs/store.md describes its layout."""
