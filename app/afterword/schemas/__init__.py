"""The models of requests and replies, which the server and the client share."""
