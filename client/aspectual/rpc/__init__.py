"""The gRPC client: connections, batching, retries, and the local and Ray executors."""
