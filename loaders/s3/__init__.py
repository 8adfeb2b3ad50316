"""Objects in S3 or a server like it. boto3 is imported only when the first request is made."""
