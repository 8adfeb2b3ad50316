"""Objects in S3 or a server like it. s3fs is imported only when the first request is made."""
