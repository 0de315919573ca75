"""The records that the client and the server share."""
