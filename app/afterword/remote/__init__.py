"""The client's side: finding the server, naming the project, and calling the REST API."""
